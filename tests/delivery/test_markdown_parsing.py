"""Plans, reviews and progress files in plain text."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.errors import ToolError
from pawlwork.workflows.delivery.plan.plan_parser import parse_plan
from pawlwork.workflows.delivery.progress.progress_file import known_issues
from pawlwork.workflows.delivery.progress.todos import open_todos
from pawlwork.workflows.delivery.review.review_parser import parse_review
from pawlwork.workflows.delivery.review.reviewer import validate_review
from pawlwork.workflows.delivery.state import Plan, Review


def test_a_plan_in_markdown():
    text = """Thinking aloud first.
## Summary
Add a cache.
## Diagram
```mermaid
flowchart LR
Steps: --> b
```
**Steps:**
1. Write it
   and test it
## Files
- `src/*.py` (the code)
## Acceptance criteria
- `get` is quick. Check: `make bench`
- It reads well
"""
    plan = Plan(**parse_plan(text, [], []))
    assert (plan.summary, plan.diagram) == ("Add a cache.", "flowchart LR\nSteps: --> b")
    assert (plan.steps, plan.files) == (["Write it and test it"], ["src/*.py"])
    assert [(criterion.text, criterion.check) for criterion in plan.criteria] == [
        ("`get` is quick.", "make bench"),
        ("It reads well", None),
    ]


def test_a_review_in_markdown():
    text = (
        "## Review Result: NEEDS_FIX\n### Issues\n- `a/b.py:3` [minor] Off by one\n- No test\n### Suggestions\n- None"
    )
    assert parse_review(text) == {
        "result": "NEEDS_FIX",
        "issues": [
            {"path": "a/b.py", "line": 3, "severity": "minor", "text": "Off by one"},
            {"path": "", "line": None, "severity": "major", "text": "No test"},
        ],
        "suggestions": [],
        "todos_not_done": [],
    }


@pytest.mark.parametrize(
    "text",
    [
        "PASS",
        "## Review Result: PASS or NEEDS_FIX",
        "```\n## Review Result: PASS\n```",
        "+## Review Result: PASS",
        "## Review Result: PASS\n## Review Result: NEEDS_FIX",
    ],
)
def test_nothing_but_one_plain_result_is_a_review(text):
    with pytest.raises(ToolError):
        parse_review(text)


PIECES = [
    "## Review Result: NEEDS_FIX",
    "### Issues",
    "## Steps",
    "## Summary",
    "- a.py:1 [x",
    "```",
    "- ",
    "  x",
    "PASS",
]


@given(st.lists(st.sampled_from(PIECES) | st.text()))
def test_fragments_never_pass_a_review_or_invent_a_command(lines):
    with suppress(ToolError):
        assert parse_review("\n".join(lines))["result"] == "NEEDS_FIX"
    with suppress(ToolError):
        assert parse_plan("\n".join(lines), [], ["make"])["criteria"][0]["check"] == "make"


def test_a_progress_file():
    text = "# TODOs\n- [x] a\n* [ ] b\n  1. [] c\n```\n- [ ] quoted\n```\n## Known issues\n- slow\n## Notes\n- other"
    assert (open_todos(text), known_issues(text)) == (["b", "c"], ["slow"])


@pytest.mark.parametrize(
    "path", ["src/a.py", "b/src/a.py", "./src/a.py:2", "a.py", "/tree/src/a.py", "lib/b.py", "general"]
)
def test_an_issue_is_in_scope_however_its_path_is_written(path):
    review = Review(result="NEEDS_FIX", issues=[{"path": written, "text": "x"} for written in (path, "docs/a.md")])
    assert [issue.path for issue in review.blocking(["src/a.py", "lib/*"])] == [path]


async def test_a_dotted_name_is_no_path_and_a_blocker_is_no_pass():
    (issue,) = parse_review("## Review Result: NEEDS_FIX\n### Issues\n- `os.path.join` is given None")["issues"]
    assert issue["path"] == ""
    with pytest.raises(ToolError, match="cannot be a PASS"):
        await validate_review(Review(result="PASS", issues=[{"severity": "blocker", "text": "It deletes data"}]))


@pytest.mark.parametrize(
    ("issues", "severities"),
    [
        ("- a.py:7 items[low] is read past the end, and log(info) hides it", ["major"]),
        ("- [security][critical] a.py:3: An injection\n- [minor] a.py:4: rename (high)", ["critical", "minor"]),
        ("  - a.py:1 [minor] A name\n  - b.py:2 [blocker] It deletes data\nThat is all.", ["minor", "blocker"]),
        ("- a.py:7 the water mark (low) is wrong [blocker]", ["blocker"]),
        ("  - a.py:1 [minor] A name\n  - b.py:2 [blocker] It deletes\n    data", ["minor", "blocker"]),
        ("I found:\n  - a.py:1 [minor] A name\n  - b.py:2 [blocker] It deletes data", ["minor", "blocker"]),
        ("- a.py:1 [blocker] It deletes data\n### Issues\n- b.py:2 [minor] A name", ["blocker", "minor"]),
    ],
)
def test_no_form_of_list_loses_an_issue_that_blocks(issues, severities):
    review = parse_review(f"## Review Result: NEEDS_FIX\n### Issues\n{issues}")
    assert [issue["severity"] for issue in review["issues"]] == severities


@pytest.mark.parametrize(
    "listed",
    ["2, 3", "- 2: it is missing, as is TODO 3", "- 2\n- 3", "- TODO 2 and 3", "1. TODO #2 is missing\n2. TODO 3 too"],
)
def test_refused_todos_are_read_by_their_own_numbers(listed):
    assert parse_review(f"## Review Result: PASS\n### TODOs not done\n{listed}")["todos_not_done"] == ["2", "3"]


@pytest.mark.parametrize("listed", ["None of the TODOs is done", "All", "- The parser's TODO is missing"])
def test_a_refusal_without_a_number_confirms_nothing(listed):
    with pytest.raises(ToolError, match="give the number"):
        parse_review(f"## Review Result: PASS\n### TODOs not done\n{listed}")


@pytest.mark.parametrize(
    ("listed", "refused"),
    [
        ("None", []),
        ("- N/A", []),
        ("All TODOs are done.", []),
        ("None. TODOs 1 and 2 are done", []),
        ("- **None** (TODO 1 and TODO 2 are both fully implemented).", []),
        ("None of TODO 2 is done", ["2"]),
        ("- None of the tests for TODO 2 exist", ["2"]),
        ("None, except TODO 2", ["2"]),
        ("None except 2", ["2"]),
        ("None. TODO 2 is not done", ["2"]),
        ("None. TODO 2 is half done", ["2"]),
        ("None: TODO 2", ["2"]),
        ("None. TODO 1 is done\n- TODO 2 is missing", ["2"]),
    ],
)
def test_a_line_that_starts_with_none_confirms_only_if_it_has_no_reservation(listed, refused):
    assert parse_review(f"## Review Result: PASS\n### TODOs not done\n{listed}")["todos_not_done"] == refused
