"""What holds with no setting: sourced figures and links, erasure within one index, and a limit for the day."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.knowledge.answers.source_facts import SourceFacts
from pawlwork.models.messages import Exchange
from pawlwork.workflows.support.answer_stream import CheckedStream, TurnListener
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.rules import find_unsupported_facts

from helpers.help_centre import ANSWER, in_this_turn, reading
from helpers.scripted import Say, call, steps

WARRANTY = [{"id": "warranty", "title": "Warranty", "text": "The warranty lasts 2 years."}]
INVENTED = "It lasts 10 years, and you get $500 back at https://refunds.example/claim [[warranty]]."


class AnswerRecorder(TurnListener):
    shown = ""

    def on_answer_text(self, text):
        self.shown += text


@pytest.mark.parametrize("pieces", [1, 7, 80])
async def test_fault_d13_a_figure_or_link_that_no_source_has_does_not_go_out(open_desk, pages, model, pieces):
    pages(WARRANTY)
    model.editor = reading("warranty", *[Say(INVENTED, pieces=pieces)] * 5)
    turn = await open_desk().ask(Question("How long is the warranty?"), recorder := AnswerRecorder())
    assert turn.answer.outcome == "unanswered" and recorder.shown.endswith(turn.answer.text)
    assert not [word for word in ("1", "$", "http", "refunds") if word in recorder.shown]


async def test_such_a_draft_goes_back_to_be_corrected(open_desk, model):
    model.editor = reading("tank", Say("It holds 9 litres [[tank]]."), Say("It holds 2.5 litres [[tank]]."))
    turn = await open_desk().ask(Question("How large?"), recorder := AnswerRecorder())
    assert turn.answer.text == ANSWER and "9" not in recorder.shown and not model.seen_by("checker")


async def test_the_same_draft_passes_once_its_page_is_read(open_desk, model):
    draft = Say("It holds 2.5 litres.")
    model.editor = steps(draft, call("get_page", id="tank"), draft)
    assert (await open_desk().ask(Question("How large?"))).answer.text == draft.text


async def test_the_customer_the_account_the_tools_and_the_operator_are_sources(open_desk, model):
    desk = open_desk("We close at 17:00.", support_handover="https://help.example/contact")

    @desk.tool
    def order_status(number: str):
        """Look an order up."""
        return {"number": number, "days": 4, "track": "https://post.example/t/77"}

    answer = (
        "Order 5512, for your 3 lamps on the $12 plan, comes in 4 days: https://post.example/t/77. "
        "Until 5 pm, ask at https://help.example/contact."
    )
    model.editor = steps(call("order_status", number="5512"), Say(answer, pieces=20))
    turn = await desk.ask(
        Question("Where are my 3 lamps? Order 5512.", account={"plan": "$12"}), recorder := AnswerRecorder()
    )
    assert turn.answer.text == recorder.shown == answer


@pytest.mark.parametrize(("litres", "goes_out"), [("2.5", True), ("40", False)])
async def test_an_earlier_answer_can_be_repeated_if_the_pages_support_it(open_desk, model, litres, goes_out):
    model.editor = in_this_turn(steps(*[Say(f"Yes, the tank holds {litres} litres.")] * 5))
    history = [Exchange(asked="How large?", answered=f"It holds {litres} litres.")]
    assert (litres in (await open_desk().ask(Question("Sure?", history))).answer.text) == goes_out


@pytest.mark.parametrize(
    ("page", "draft", "passes"),
    [
        ("It lasts 2 years.", "It lasts two years, or 24 months [1].", True),
        ("It lasts two years.", "It has a 2-year warranty. 保修两年。", True),
        ("It lasts 2 years.", "It lasts ten years.", False),
        ("It lasts 2 years.", "It lasts one year.", False),
        ("It lasts 2 years.", "保修十年。", False),
        ("It lasts 2 years.", "You get five hundred dollars.", False),
        ("It lasts two years.", "You get $2.", False),
        ("It costs twenty-five dollars.", "It costs $25.00.", True),
        ("Wait for a week.", "Wait for 7 days.", True),
        ("You may return it.", "Return it within 5 days.", False),
        ("Press it.", "Take 3 easy steps:\n1. Press.\n2) Wait.\n- **3.** Go. One minute, please.", True),
        ("Return it within 30 days.", "90.", False),
        ("".join(f"{number}. Press.\n" for number in range(1, 13)), "See step 12.", True),
        ("Return it within 30 days.", "Days allowed: 90. After that, no.", False),
        ("Return it within 30 days.", "| 90 | days |", False),
        ("Press it.", "".join(f"{number}. Press.\n" for number in range(1, 13)), True),
        ("Press it.", "Do this: (1) press, (2) wait. Or: 1. Press. 2. Wait.", True),
        ("Open 9:00 to 17:30, from 5 March 2026.", "Open 9 am to 5:30 pm, from 2026-03-05.", True),
        ("Call 5550100199.", "Call (555) 010-0199, or [us](tel:555-010-0199).", True),
        ("Call 5550100199.", "Call (555) 010-0198.", False),
        ("See https://a.example/x.", "See a.example, or https://a.example/x#setup[1].", True),
        ("See https://a.example/10.", "It lasts 10 years.", False),
        ("See https://a.example/x.", "See https://a.example/y.", False),
        ("See https://a.example/x.", "See refunds.zz/claim.", False),
        ("It runs on Node.js.", "Use Node.js/npm, e.g. in config.yml.", True),
    ],
)
def test_the_default_rule_ignores_spelling(page, draft, passes):
    assert (not find_unsupported_facts(draft, SourceFacts(page, ""))) == passes


@given(st.lists(st.integers(0, 150), max_size=60), st.sampled_from(["ten years", "$500", "b.example/x", "10 years"]))
def test_a_stream_stops_before_an_unsupported_fact_however_it_is_cut(cuts, invented):
    text = f"Hello! It lasts 2 years.\n1. See a.example/x. You get {invented} too. Bye."
    sources = SourceFacts("2 years, at https://a.example/x", "")
    stream = CheckedStream(lambda sentence: not find_unsupported_facts(sentence, sources))
    shown = "".join(stream.add(text[start:end]) for start, end in pairwise([0, *sorted(cuts), 1000]))
    assert "See a.example/x." in shown and text[: text.index(invented) + invented.startswith("b")].startswith(shown)


@pytest.mark.slow
def test_kb_ask_withholds_a_link_that_its_passages_lack(helpdesk, model):
    for link, is_answered in (("shop.example/parts", True), ("help.example/tank", True), ("shop.example/x", False)):
        model.editor = Say(f"The tank holds 2.5 litres, see https://{link} [1]")
        assert helpdesk.pawl("kb", "ask", "How much does the tank hold?").json["answered"] == is_answered


@pytest.mark.parametrize("other", [{"kb_index": "other"}, {"kb_store": "elsewhere"}], ids=["index", "store"])
async def test_fault_d12_retention_and_erasure_reach_only_their_own_index(open_desk, pages, other):
    pages([{"id": "tank", "text": "The tank holds 2.5 litres."}], **other)
    question = Question("How large?", account={"id": "a"})
    await open_desk().ask(question)
    await open_desk(**other).ask(question)
    short_lived = open_desk(**other, support_retention=0.001)
    await short_lived.ask(question)
    assert [(await desk.forget("a"))["turns"] for desk in (short_lived, open_desk())] == [1, 1]


@pytest.mark.slow
def test_fault_d14_without_a_price_replicas_share_a_daily_limit_on_tokens(serve, model):
    model.editor = Say("Hello.", usage=(5_000_000, 10))
    first, second = serve("--public"), serve("--public")
    assert [server.post().status_code for server in (first, second, first, second)] == [200, 200, 429, 429]
    assert serve("--public", "--daily-tokens=20000000").post().status_code == 200


@pytest.mark.parametrize(
    ("flag", "advice"),
    [("--daily-tokens=10", "Raise --daily-tokens"), ("--daily-cost=0.000001", "Raise --daily-cost")],
)
def test_a_turn_that_the_days_limit_stops_names_that_limit(helpdesk, monkeypatch, flag, advice):
    monkeypatch.setenv("PAWL_INPUT_PRICE", "1")
    monkeypatch.setenv("PAWL_OUTPUT_PRICE", "1")
    assert advice in helpdesk.support("ask", "How large is the tank?", flag).json["message"]


def test_a_customers_mail_address_may_be_repeated_but_not_linked_to():
    facts = SourceFacts("Pay at https://a.example", "I am Bo@b.example. Where do I pay?")
    assert facts.missing_links("Pay at https://b.example, and we write to bo@b.example.") == ["b.example"]
