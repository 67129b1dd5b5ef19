"""Support, retrieval and SDK suites, and the notes that `pawl learn` draws."""

import pytest

from pawlwork.evals.harnesses.support import contains_phrase

from helpers.evals import causes, write_suite
from helpers.help_centre import ANSWERING, reading
from helpers.scripted import Say, call, in_turn, steps
from helpers.vectors import RULE

TANK = {"question": "How large is the tank?", "pages": "tank", "facts": "2.5 litres"}
DECLINING = Say("I do not know. [[no answer]]")


def test_support_failures_are_traced_and_a_judge_comes_last(helpdesk, model):
    scripts = {
        "unsearched": steps(Say("It holds 3 litres.")),
        "unread": steps(call("search", query="tank"), DECLINING),
        "linked": steps(call("search", query="tank"), call("get_page", id="https://help.example/tank"), DECLINING),
        "misread": reading("tank", Say("It holds 12.5 litres [[tank]].")),
    }
    model.editor = lambda seen: scripts.get(seen.prompt.split()[-1], ANSWERING)(seen)
    model.judge = Say("It is curt.\nVERDICT: FAIL")
    cases = {name: TANK | {"question": f"The tank? {name}", "judge": "It is kind."} for name in (*scripts, "judged")}
    write_suite(helpdesk, "support", cases | {"right": TANK, "lost": TANK | {"pages": "nowhere"}})
    report = helpdesk.pawl("eval", "suite.toml").json
    assert causes(report) == {
        "unsearched": "not retrieved",
        "unread": "not read",
        "linked": "wrong answer",
        "misread": "wrong answer",
        "judged": "wrong answer",
        "right": None,
        "lost": "broken case",
    }
    assert (report["judged"], report["cases"]["judged"][0]["judge"], len(model.seen_by("judge"))) == (1, "scripted", 1)
    assert helpdesk.support("gaps").json == helpdesk.pawl("runs").json == []


@pytest.mark.parametrize(
    ("text", "words", "is_there"),
    [
        ("It has **2 Years**.", "2  years", True),
        ("It has 12 years.", "2 years", False),
        ("It is 2.5.", "2", False),
        ("It is 2.5.", "5", False),
        ("It costs $7.", "$7", True),
        ("In 3\u20135 days, over Wi\u2011Fi.", "3-5 days, over wi-fi", True),
        ("I know.", "no", False),
        ("Two pods", "pod", True),
        ("会在5个工作日内", "5个工作日", True),
    ],
)
def test_a_fact_is_matched_by_whole_words(text, words, is_there):
    assert contains_phrase(text, words) == is_there


@pytest.mark.slow
def test_a_turn_becomes_a_case_and_a_retrieval_suite_has_its_own_documents(helpdesk):
    helpdesk.support("ask", "How large is the tank?")
    helpdesk.pawl("eval", "add", "last", "turns.toml")
    assert helpdesk.pawl("eval", "turns.toml", "--min=pass_rate=1").code == 0
    helpdesk.write({f"docs/{n}.md": f"# Pump {n}\n\nThe pump hums." for n in range(6)} | {"docs/lamp.md": "A lamp."})
    cases = {name: {"question": name, "pages": "docs/lamp.md"} for name in ("lamp", "pump")}
    write_suite(helpdesk, "retrieval", cases, documents="docs", min={"mrr@10": 0.9})
    done = helpdesk.pawl("eval", "suite.toml")
    assert (done.code, causes(done.json)) == (1, {"lamp": None, "pump": "not retrieved"})


@pytest.mark.slow
def test_an_sdk_is_held_to_the_cases_own_rule(vectors, model):
    vectors.sdk("new", "--yes")
    vectors.pawl("eval", "add", "last", "../suite.toml", "--id=tags")
    assert RULE["sends"] in (vectors.root / "../suite.toml").read_text()
    assert causes(vectors.pawl("eval", "../suite.toml", *model.flags).json) == {"tags": None}
    model.rule_reader = call("submit_rules", rules=[])
    report = vectors.pawl("eval", "../suite.toml", *model.flags).json
    assert causes(report) == {"tags": "not read"} and report["metrics"]["false_delivery"]["value"] == 1


@pytest.mark.slow
def test_a_note_must_help_on_other_cases_and_be_accepted(helpdesk, model):
    model.editor = lambda seen: (ANSWERING if "Open the page" in seen.system else steps(DECLINING))(seen)
    model.note_writer = in_turn(Say("Title: Smile\nNote: Be cheerful."), Say("Title: Read first\nNote: Open the page."))
    write_suite(helpdesk, "support", {f"case-{n}": TANK for n in range(9)})
    useless = helpdesk.pawl("learn", "suite.toml")
    assert (useless.code, useless.json["notes"][0]["standing"]) == (1, "dropped")
    assert helpdesk.pawl("learn").json == {"proposed": [], "accepted": []}

    helpful = helpdesk.pawl("learn", "suite.toml")
    (note,) = helpful.json["notes"]
    assert (helpful.code, len(note["drawn_from"])) == (3, 3) and "on 6 other cases" in note["evidence"]
    assert "2.5" not in str(model.seen_by("note_writer")[-1].body)
    assert helpdesk.support("ask", "The tank?").json["outcome"] == "unanswered"
    helpdesk.pawl("learn", "--accept", note["name"])
    assert helpdesk.support("ask", "The tank?").json["outcome"] == "answered"
    assert helpdesk.pawl("learn", "--reject", note["name"]).json == {"proposed": [], "accepted": []}


@pytest.mark.slow
def test_the_editor_gets_the_teams_skills_for_its_workflow(project, model):
    skill = "\ufeff---\r\ndescription: Signs\r\n{}---\r\n\r\n{}\r\n"
    project.write({"pawl.toml": 'skills = "notes"', "notes/signs/SKILL.md": skill.format("", "Mind the sign.")})
    project.write({"notes/other/SKILL.md": skill.format("metadata: {workflow: support}\r\n", "Be kind.")})
    project.goal(*model.flags)
    assert "Mind the sign." in (system := model.seen_by("editor")[0].system) and "Be kind." not in system
    project.write({"notes/signs/SKILL.md": "Only words."})
    assert "needs front matter" in project.goal(*model.flags).err
