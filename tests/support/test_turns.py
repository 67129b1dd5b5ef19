"""One turn of the support agent: its tools, its last step, its context and its handover."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.models.messages import Exchange
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.drafts import DraftReader, read_draft
from pawlwork.workflows.support.events import SourcePage
from pawlwork.workflows.support.question import Question, shorten_history

from helpers.help_centre import ANSWER, reading
from helpers.scripted import Refuse, Say, call, in_turn, steps, together

TANK = Question("How large is the tank?")


class AnswerRecorder(TurnListener):
    def __init__(self):
        self.parts = [""]

    def on_answer_text(self, text):
        self.parts[-1] += text

    def on_answer_restart(self):
        self.parts.append("")


async def test_it_searches_reads_and_cites(open_desk, model):
    turn = await open_desk("You are Fern.").ask(TANK, recorder := AnswerRecorder())
    assert (turn.answer.text, turn.answer.outcome, recorder.parts) == (ANSWER, "answered", [ANSWER])
    assert [source.url for source in turn.answer.sources] == ["https://help.example/tank"]
    last = model.requests[-1]
    assert last.tools == ["search", "get_page", "checker"]
    assert last.system.startswith("You are Fern.") and "The pages are in English" in last.system
    assert json.loads(last.results[0])[0].keys() == {"id", "title", "summary", "score"}
    assert "2.5 litres" in last.results[1] and "internal-note" not in str(last.results)


async def test_a_long_page_comes_as_its_outline_and_the_sections_asked_for(open_desk, model):
    asked = [call("get_page", id="manual", sections=sections) for sections in ([], ["thyme", 1], ["Sage"])]
    model.editor = steps(call("search", query="Mint"), together(*asked))
    await open_desk().ask(TANK)
    _, fitting, chosen, missing = model.results()
    assert "Thyme\n" in fitting and "on Mint" in fitting and "on Thyme" not in fitting
    assert "on Thyme" in chosen and "on Basil" in chosen and "on Mint" not in chosen
    assert "no section 'sage'" in missing


async def test_it_is_bound_to_its_index(open_desk, pages, model):
    pages([{"id": "salaries", "text": "The tank of money."}], kb_index="private")
    tries = [call("get_page", id=name) for name in ("salaries", "private/salaries", "../pawl.toml")]
    model.editor = steps(together(call("search", query="money", index="private"), *tries, call("shell", command="ls")))
    await open_desk().ask(TANK)
    assert "money" not in str(model.results()) and "There is no tool 'shell'" in model.results()[-1]


async def test_the_last_step_has_no_tools_and_keeps_what_was_read(open_desk, model):
    model.editor = lambda seen: call("get_page", id="tank") if seen.tools else Say("It holds 2.5 litres [[tank]].")
    turn = await open_desk(support_max_steps=3).ask(TANK)
    assert (turn.answer.text, len(model.requests)) == (ANSWER, 3)
    assert "2.5 litres" in model.requests[-1].prompt


@pytest.mark.parametrize("reply", [call("search", query="more"), Say('<tool_call>{"name": "search"}</tool_call>')])
async def test_a_model_that_calls_tools_to_the_end_still_leaves_an_answer(open_desk, model, reply):
    model.editor = reply
    turn = await open_desk(support_max_steps=2, support_handover="tel:+15550100").ask(
        Question("水箱有多大"), recorder := AnswerRecorder()
    )
    assert turn.answer.outcome == "unanswered" and len(model.requests) <= 2
    assert recorder.parts == [turn.answer.text] and turn.answer.text.startswith("抱歉") and "tel:" in turn.answer.text


async def test_a_model_without_tools_gets_one_search_and_is_offered_none_again(open_desk, model):
    model.editor = lambda seen: Refuse(400, "does not support tools") if seen.tools else Say("It holds 2.5 litres.")
    desk = open_desk()
    for _ in range(2):
        assert [source.id for source in (await desk.ask(TANK)).answer.sources] == ["tank"]
    assert [bool(seen.tools) for seen in model.requests] == [True, False, False]
    assert "The tank holds 2.5 litres" in model.requests[-1].prompt


async def test_a_broken_stream_is_not_glued_to_its_retry(open_desk, model):
    model.editor = in_turn(Say("It hol", broken="cut"), Say("Hello."))
    turn = await open_desk().ask(Question("Hi"), recorder := AnswerRecorder())
    assert (recorder.parts, turn.answer.outcome) == (["It hol", "Hello."], "chat")


async def test_a_long_conversation_is_shortened_and_the_system_prompt_is_not(open_desk, model):
    history = [Exchange(asked=f"Question {n}. " + "word " * 200, answered="reply " * 200) for n in range(300)]
    model.editor, rules = Say("Hello."), "Never speak of cabbages. " * 200
    await open_desk(rules, context_window=16_000).ask(Question("And now?", history, {"plan": "gold"}))
    (seen,) = model.requests
    assert rules.strip() in seen.system and '"plan": "gold"' in seen.system and seen.last_message == "And now?"
    assert seen.prompt.startswith("Question 0.") and seen.body["messages"][-3]["content"] == history[-1].asked
    assert len(json.dumps(seen.body)) < 16_000 * 3


async def test_what_the_pages_do_not_answer_is_handed_over(open_desk, model, handover_webhook):
    handover_webhook.statuses = [200, 500]
    posted = handover_webhook.posted
    model.editor = reading("tank", Say("The pages do not say. [[no answer]]"))
    desk = open_desk(support_handover="https://help.example/contact")
    taken, lost = [(await desk.ask(Question("Is it <!channel> solar?"))).answer for _ in range(2)]
    assert (taken.outcome, taken.sources) == ("unanswered", [])
    assert "passed your question on" in taken.text and "passed" not in lost.text
    assert lost.text == "The pages do not say.\n\nYou can reach a person here: https://help.example/contact"
    assert posted[0]["question"] == "Is it <!channel> solar?" and "<" not in posted[0]["text"]


async def test_an_operator_adds_a_tool_and_a_hook(open_desk, model):
    desk, steps_seen = open_desk(support_check_answers="always"), []

    @desk.tool
    def order_status(number: int, account: dict):
        """Look an order up."""
        return {"owner": account["id"], "days": 300 // number}

    desk.after_step(lambda step: steps_seen.append([(made.name, made.ok) for made in step.calls]))
    desk.after_step(lambda step: 1 / 0)
    forged = call("order_status", number=100, account={"id": "other"})
    model.editor = steps(call("order_status", number=0), forged, Say("It comes in 3 days."))
    turn = await desk.ask(Question("Where is my order?", account={"id": "c1"}))
    assert (turn.answer.text, turn.answer.outcome) == ("It comes in 3 days.", "answered")
    assert model.results() == ["This tool does not work at the moment.", '{"owner": "c1", "days": 3}']
    assert '"days": 3' in model.seen_by("checker")[0].prompt
    assert steps_seen == [[("order_status", False)], [("order_status", True)], []]


async def test_a_turn_that_takes_too_long_fails(open_desk, model):
    model.editor = model.hang
    turn = await open_desk(support_timeout=0.2).ask(TANK)
    assert (turn.status, turn.reason, turn.answer) == ("failed", "max_runtime", None)


@pytest.mark.parametrize(
    ("replies", "outcome", "sources"),
    [
        ([Say("The Mini or the Pro?")], "chat", []),
        ([Say("The tank holds 2.5 litres.")], "answered", ["tank"]),
        ([Say("It is made of cheese.")], "unanswered", []),
        ([call("get_page", id="The tank"), Say("它能装 2.5 升。")], "answered", ["tank"]),
        ([call("get_page", id="tank"), Say("Sorry, I couldn't find that.")], "unanswered", []),
        ([call("get_page", id="tank"), Say("Nein. [[NO_ANSWER]]")], "unanswered", []),
    ],
)
async def test_a_model_that_marks_nothing_is_read_by_its_words(open_desk, model, replies, outcome, sources):
    model.editor = steps(call("search", query="tank"), *replies)
    answer = (await open_desk().ask(TANK)).answer
    assert (answer.outcome, [source.id for source in answer.sources]) == (outcome, sources)


@pytest.mark.parametrize(("is_beside", "last"), [(True, "Anything else?"), (False, "")])
async def test_an_answer_is_not_lost_when_the_model_takes_it_as_given(open_desk, model, is_beside, last):
    draft = "It holds 2.5 litres [[tank]]."
    model.editor = reading("tank", Say(draft * is_beside, call("checker", answer=draft).calls), *[Say(last)] * 9)
    turn = await open_desk().ask(TANK, recorder := AnswerRecorder())
    assert turn.answer.text == recorder.parts[-1] == f"{ANSWER}\n\n{last}".strip()


KNOWN = {name: SourcePage(id=name, title=title) for name, title in (("tank", "The tank"), ("docs/pump.md", "Pumps"))}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("A [[pump, tank]] b [[docs/pump.md#noise]]", "A [1][2] b [1]"),
        ("A [[Pumps], [tank]]【tank】", "A [1][2][2]"),
        ("A [2]. B [[1]]. C [tank].", "A. B. C [1]."),
        ("See [[Beta] guide](https://a.example/b) [[tank]].", "See [[Beta] guide](https://a.example/b) [1]."),
        ("See https://a.example/?ids[1][2]=a or https://a.example/x[3]/y.", None),
        (
            "See https://a.example/x[3]. Or https://a.example/?a=b[[tank]].",
            "See https://a.example/x. Or https://a.example/?a=b[1].",
        ),
        ('Tap [Pumps], run `[[ -n a[1] ]]`, send {"name": "Kitchen"}.', None),
    ],
)
def test_citations_as_models_write_them(written, shown):
    assert read_draft(written, KNOWN).text == (shown or written)


FRAGMENTS = [
    "`",
    "【",
    "】",
    "[[",
    "]]",
    "[",
    "]",
    "(",
    "tank",
    "[[tank]]",
    "no answer",
    " ",
    "\n",
    "1",
    "<",
    "<tool_call>",
    "水",
    "{",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join), st.lists(st.integers(0, 80), max_size=30))
def test_a_draft_reads_the_same_however_it_is_streamed(text, cuts):
    reader, places = DraftReader(KNOWN), [0, *sorted(cuts), 1000]
    shown = "".join(reader.add(text[start:end]) for start, end in pairwise(places))
    whole = read_draft(text, KNOWN)
    assert whole.text.startswith(shown.rstrip())
    reader.add("", is_last=True)
    assert reader.draft() == whole


@given(st.lists(st.tuples(st.integers(1, 3000), st.integers(0, 3000)), max_size=40), st.integers(0, 6000))
def test_a_shortened_history_fits(sizes, room):
    history = [Exchange(asked="q" * asked, answered="a" * answered) for asked, answered in sizes]
    assert sum(exchange.tokens for exchange in shorten_history(history, room)) <= room


async def test_a_model_on_ollama_is_given_the_passages_at_once_and_held_to_them(open_desk, model):
    made_up = Say("Install the inventory plugin from your shop's dashboard [[tank]].")
    model.editor = in_turn(Say("It holds 2.5 litres [[tank]]."), made_up, Say("Hello."))
    desk = open_desk(model="ollama:scripted", base_url=model.url)
    assert [source.id for source in (await desk.ask(TANK)).answer.sources] == ["tank"]
    assert "The tank holds 2.5 litres" in model.requests[-1].last_message
    answer = (await desk.ask(Question("stock levels"))).answer
    assert answer.outcome == "unanswered" and "plugin" not in answer.text
    assert (await desk.ask(Question("Hi"))).answer.outcome == "chat"
    assert [bool(seen.tools) for seen in model.requests] == [True] * 3


@pytest.mark.parametrize(
    ("draft", "shown"),
    [
        ("The tank holds 2.5 litres [[tank]].", "The tank holds 2.5 litres [1]."),
        ("Litres [[tank]].", "Litres [1]."),
        ("[[no answer]]\n\nThe tank holds 2.5 litres.", "The tank holds 2.5 litres."),
        ("[[no answer]]\n\nThe passages do not mention that. Try filling it to the brim.", None),
        ("## Tank [[tank]]\n```\nThe tank holds 2.5 litres\n```", "## Tank [1]\n```\nThe tank holds 2.5 litres\n```"),
        ("## The water tank [[tank]]\n```\nThe tank holds water.\n```", None),
    ],
)
async def test_a_model_on_ollama_shows_a_customer_nothing_that_it_made_up(open_desk, model, draft, shown):
    class Screen(TurnListener):
        def on_answer_text(self, text):
            texts.append(text)

    texts = []
    model.editor = Say(draft)
    await open_desk(model="ollama:scripted", base_url=model.url).ask(TANK, Screen())
    assert texts == [shown or "Sorry, I can't answer that from our help pages."]
