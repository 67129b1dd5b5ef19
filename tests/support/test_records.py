"""The support agent at the terminal, and what its turns leave: runs, votes, gaps and notes."""

import os
import subprocess
import sys

import pytest

from pawlwork.models.messages import Exchange
from pawlwork.workflows.support.question import Question

from helpers.help_centre import ANSWER, EARLIER
from helpers.scripted import Say, call, steps

EXTENSION = '''
def extend(desk):
    @desk.tool
    async def order_status(number: str) -> str:
        """Look an order up."""
        return f"{number} is on its way"
'''


def test_a_turn_is_a_run(helpdesk):
    asked = helpdesk.start("support", "ask", "How large is the tank?").wait()
    assert (asked.code, asked.out) == (0, f"{ANSWER}\n\n[1] The tank (https://help.example/tank)\n")
    turn = helpdesk.pawl("status", "last").json
    assert (turn["workflow"], turn["status"], turn["answer"]) == ("support", "delivered", ANSWER)
    assert [event["name"] for event in helpdesk.events("agent.tool_started")] == ["search", "get_page"]
    assert "support: How large" in helpdesk.start("runs").wait().out
    assert "is a turn of the support agent" in helpdesk.pawl("resume", turn["id"]).err


def test_the_operators_files_count_from_the_settings(helpdesk, model):
    settings = '[support]\nprompt_file = "help/agent.md"\nextension = "help/orders.py"\n'
    helpdesk.write(
        {"pawl.toml": settings, "help/agent.md": "你是小禾。\r\n".encode("utf-16"), "help/orders.py": EXTENSION}
    )
    model.editor = steps(call("order_status", number="A7"), Say("Soon."))
    turn = helpdesk.support("ask", "Where is A7?", "--account", '{"id": 7}', cwd=helpdesk.root / "help").json
    assert (turn["outcome"], turn["customer"], model.results()) == ("answered", "7", ["A7 is on its way"])
    assert model.requests[0].system.startswith("你是小禾。\n")
    helpdesk.write({"help/orders.py": "\nimport nothing_like_this"})
    assert "orders.py:2 (ModuleNotFoundError" in helpdesk.support("ask", "Hi").err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["Hi", "--index=other"], "pawl kb add PATH --index other"),
        ([" "], "1 to 8,000 characters"),
        (["Hi", "--account=[]"], "a JSON object"),
        (["Hi", "--check-answers=never"], "--check-answers"),
        (["Hi", "--handover=javascript:x"], "--handover"),
        (["Hi", "--daily-cost=5"], "no known price"),
        (["Hi", "--prompt-file=none.md"], "Cannot read none.md"),
    ],
)
def test_bad_input_gets_one_line(helpdesk, arguments, advice):
    result = helpdesk.support("ask", *arguments)
    assert result.code == 2 and advice in result.err and result.err.count("\n") == 1


@pytest.mark.slow
def test_chat_keeps_the_conversation(helpdesk, model):
    command = [sys.executable, "-m", "pawlwork", "support", "chat"]
    done = subprocess.run(command, input=b"\xef\xbb\xbfSize?\r\n\r\nSure?\r\n", capture_output=True, env=os.environ)
    assert (done.returncode, done.stdout.decode().count(ANSWER)) == (0, 2)
    assert [message["content"] for message in model.requests[-1].body["messages"][1:4]] == ["Size?", EARLIER, "Sure?"]


def test_gaps_group_what_went_unanswered_or_was_voted_down(serve, helpdesk, model):
    server = serve()

    def vote(name, value):
        return server.request("POST", "/api/feedback", json={"id": name, "vote": value}).status_code

    liked, disliked = (server.chat(text)[0]["messageId"] for text in ("Tank volume", "Solar panel power"))
    assert [vote(liked, "down"), vote(liked, "up"), vote(disliked, "down"), vote("other", "up")] == [200, 200, 200, 404]
    model.editor = Say("I cannot say. [[no answer]]")
    for text in ("Solar panel price", "Student discount", "Solar panel size"):
        server.chat(text)
    solar, student = helpdesk.support("gaps").json
    assert (solar["count"], solar["unanswered"], solar["down_voted"]) == (3, 2, 1)
    assert student["questions"] == ["Student discount"]
    assert helpdesk.support("gaps", "--index=other").json == []


async def test_fault_c8_the_gap_of_a_follow_up_has_its_context(open_desk, helpdesk, model, handover_webhook):
    model.editor = Say("I cannot say. [[no answer]]")
    desk = open_desk()
    for *earlier, last in (
        ["Hello", "Which solar panel fits the roof?", "And the Pro?", "How much is it?"],
        ["Do students get a discount on seeds?", "How much is it?"],
        ["Which solar panel fits the roof?", "Do students get a discount on seeds?"],
    ):
        await desk.ask(Question(last, [Exchange(asked=text, answered="Yes.") for text in earlier]))
    students, solar = helpdesk.support("gaps").json
    assert solar["questions"] == ["How much is it? (after: Which solar panel fits the roof? / And the Pro?)"]
    assert students["count"] == 2
    assert solar["topic"] in handover_webhook.posted[0]["text"]
    assert solar["topic"] in helpdesk.start("support", "gaps").wait().out


async def test_old_turns_go_and_other_runs_stay(open_desk, project):
    project.with_agent("true", "--max-rounds=1")
    await open_desk().ask(Question("First"))
    await open_desk().ask(Question("Second"))
    assert len(project.pawl("runs").json) == 3
    await open_desk(support_retention=0.001).ask(Question("Third"))
    assert [run["title"] for run in project.pawl("runs").json] == ["Third", "Make add add"]


async def test_memory_is_opt_in_private_and_can_be_erased(open_desk, helpdesk, model, tmp_path):
    async def system_for(desk, **account):
        await desk.ask(Question("I have the zebra model." if account.get("id") == "a" else "Hi", account=account))
        return model.requests[-1].system

    model.editor = steps(call("remember", note="Has the zebra model."), Say("Noted."))
    desk = open_desk(support_memory=True)
    for asked, account in ((open_desk(), {"id": "a"}), (desk, {})):
        await system_for(asked, **account)
        assert "remember" not in model.requests[-1].tools
    await system_for(desk, id="a")
    model.editor = steps(call("search", query="zebra model"), Say("Hello."))
    assert "zebra" in await system_for(open_desk(support_memory=True), id="a")
    model.editor = steps(call("search", query="Has the model"), Say("Hello."))
    assert "zebra" not in await system_for(desk, id="A") + str(model.results())
    assert helpdesk.support("memory", "a").json == ["Has the zebra model."]
    assert helpdesk.support("forget", "a").json == {"turns": 3, "notes": 1}
    assert [run["customer"] for run in helpdesk.pawl("runs").json] == ["A", None]
    files = [file for file in (tmp_path / "state").rglob("*") if file.is_file()]
    assert not [
        file
        for file in files
        if b"have the zebra" in file.read_bytes() or ("memory" in file.name and b"zebra" in file.read_bytes())
    ]
