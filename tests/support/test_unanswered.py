"""A model that hangs, breaks off or declines."""

# ruff: noqa: RUF001 - Chinese is written with its own punctuation.

import asyncio
from itertools import count

import pytest

from pawlwork.agent.events import ModelReplied
from pawlwork.engine.events import BudgetCharged
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import RunState, Spend
from pawlwork.models.messages import ModelReply
from pawlwork.workflows.support.drafts import read_draft
from pawlwork.workflows.support.events import SourcePage
from pawlwork.workflows.support.question import Question
from pawlwork.workflows.support.silence import SilenceWatch

from helpers.help_centre import ANSWER, reading
from helpers.scripted import Refuse, Say, call, in_turn

TANK = Question("How large is the tank?")
CONTACT = "https://help.example/contact"
KNOWN = {"tank": SourcePage(id="tank", title="The tank")}


@pytest.mark.parametrize("silence", ["at first", "in mid-stream", "of the checker", "that the provider asks for"])
async def test_fault_c4_a_silent_model_fails_the_turn(open_desk, model, silence):
    events = count()
    model.checker = model.hang
    model.editor = {
        "at first": model.hang,
        "in mid-stream": Say("Hello there.", between=lambda: next(events) and model.released.wait(60)),
        "of the checker": Say("Hello."),
        "that the provider asks for": Refuse(429, headers={"Retry-After": "50"}),
    }[silence]
    turn = await open_desk(support_silence_timeout=0.5, support_check_answers="always").ask(TANK)
    assert (turn.status, turn.reason, turn.answer) == ("failed", "unavailable", None)
    assert "support_silence_timeout" in turn.message and not turn.reserved.tokens


async def test_the_time_after_a_reply_is_no_silence_of_the_model():
    watch = SilenceWatch(RunObserver(), 0.001)
    async with watch.watching():
        watch.on_event(RunState(), BudgetCharged(reserve=Spend(requests=1)))
        watch.on_event(RunState(), ModelReplied(conversation="answer", reply=ModelReply(parts=[])))
        watch.on_progress("a slow tool")
        assert await asyncio.sleep(0.01, "not interrupted") == "not interrupted"


@pytest.mark.parametrize("settings", [{}, {"support_max_steps": 1}, {"text_mode": True}], ids=str)
@pytest.mark.parametrize("finish", ["content_filter", "length"])
async def test_fault_c4_a_reply_that_breaks_off_is_a_failure_and_no_gap(open_desk, model, finish, settings):
    model.editor = Say("The tank holds", finish=finish)
    turn = await open_desk(**settings).ask(TANK)
    assert (turn.status, turn.answer) == ("failed", None)


async def test_fault_c4_a_reply_that_was_too_long_is_written_again_from_its_start(open_desk, model):
    model.editor = reading("tank", Say("Well, it", finish="length"), Say("It holds 2.5 litres [[tank]]."))
    assert (await open_desk().ask(TANK)).answer.text == ANSWER
    assert "whole answer again" in model.requests[-1].last_message


@pytest.mark.parametrize(
    "text",
    [
        "I'm afraid I don\u2019t have any specific information on solar panels.",
        "I am not able to help with that.",
        "I wasn't able to locate anything on this.",
        "I'm not sure about that one.",
        "I have no details on student prices. Is there anything else?",
        "Unfortunately, that isn't covered in our help articles.",
        "Our help centre doesn't seem to address solar power.",
        "The page on the tank says nothing about solar power.",
        "There is no mention of a student discount.",
        "None of the articles explain this.",
        "That's outside what I can help with.",
        "That's not something I can confirm.",
        "It holds 2.5 litres, but its weight is not specified.",
        "If you mean the Pro, I can't say.",
        "抱歉，这个问题我不太清楚。",
        "帮助文档里没有写是否支持太阳能。",
        "目前暂无关于学生折扣的信息。",
        "很抱歉，我暂时无法为您确认这一点。",
        "这超出了我的能力范围。",
        "水箱容量是 2.5 升，但资料中并未说明重量。",
        "抱歉，没有查到。",
        "這個問題我幫不了您。",
        "Dazu habe ich leider keine Informationen.",
        "Je n'ai pas trouvé d'information à ce sujet.",
        "申し訳ありませんが、その情報は見つかりませんでした。",
    ],
)
def test_fault_c6_these_words_decline_even_with_a_citation(text):
    assert read_draft(text, KNOWN).declines
    assert read_draft(f"{text} [[tank]]", KNOWN).declines


@pytest.mark.parametrize(
    "text",
    [
        "If you can't find the button, restart it.",
        "If we can't find your parcel, you get a refund.",
        "We can't provide refunds after 30 days.",
        "Sorry, water damage isn't covered by the warranty.",
        "The settings page doesn't show it until you log in.",
        'Choose "I don\'t know my password".',
        "Tap **I can't find my device**.",
        "I'm not sure which model you have. Is it the Mini?",
        "There is no fee, and no information is shared.",
        "If a country is not specified, we ship at home.",
        "如果无法找到设备，请重启。",
        "无法找到设备时，请重启。",
        "手机无法找到设备通常是因为蓝牙没开。",
        "抱歉，我们无法提供退款。",
        "点击“我不知道密码”。",
    ],
)
def test_these_words_answer(text):
    assert not read_draft(f"{text} [[tank]]", KNOWN).declines


@pytest.mark.parametrize(
    ("question", "script", "sources"),
    [
        (
            "Solar?",
            reading("tank", Say("The page only gives the size, and does not mention solar [[tank]].")),
            ["tank"],
        ),
        ("太阳能?", reading("tank", Say("文档中没有关于太阳能的说明 [[tank]]。")), ["tank"]),
        ("Solar?", reading("tank", Say("Sorry, that one has me stumped.")), []),
        ("Solar?", Say("I can't do that for you."), []),
        ("Let me talk to a human", Say("Of course."), []),
        ("转人工", Say("好的。"), []),
    ],
)
async def test_fault_c6_declining_leads_to_a_person_and_a_gap(open_desk, helpdesk, model, question, script, sources):
    model.editor = script
    answer = (await open_desk(support_handover=CONTACT).ask(Question(question))).answer
    assert answer.text.endswith(CONTACT) and [source.id for source in answer.sources] == sources
    assert [gap["topic"] for gap in helpdesk.support("gaps").json] == [question]


async def test_a_page_may_itself_say_that_something_is_unknown(open_desk, pages, model):
    pages([{"id": "stock", "text": "We don't have any information on stock in shops."}])
    model.editor = in_turn(
        call("get_page", id="stock"),
        Say("We don't have any information on stock in shops [[stock]]."),
        Say("Sorry to hear that."),
    )
    desk = open_desk()
    assert [(await desk.ask(Question(text))).answer.outcome for text in ("Stock?", "It broke")] == ["answered", "chat"]
