import re

from hypothesis import given
from hypothesis import strategies as st

from pawlwork.forge.pull_request_template import PullRequestTemplate, TemplateAnswers, find_template
from pawlwork.templates import inert_blocks

TEMPLATE = """\
---
name: Change
---
<!-- Thank you!
## Not a heading -->
# Pull request

## Description
Please say what changes.

Fixes #123

**How was it tested?**
-

Rollout
-------

## Screenshots
<!-- If any -->

## Checklist
- [ ] I added tests (where they make sense)
- [x] I updated the docs
- [ ] I have signed the CLA
- [ ] AI was used for this change
- [ ] No AI was used

By sending this you license it under the project's terms.
/label ~review
"""
ANSWERS = TemplateAnswers("It adds.", "- `make test` passed.", "", False, {}, [])


def test_a_template_is_filled_in_and_nothing_is_claimed_for_a_person():
    checked = ["I added tests", "I have signed the CLA", "No AI was used"]
    answers = ANSWERS._replace(issue="Closes #7", sections={"## rollout:": "At once."}, checked=checked)
    assert PullRequestTemplate(TEMPLATE).fill(answers).split("\n\n") == [
        "Closes #7",
        "# Pull request",
        "## Description",
        "It adds.",
        "**How was it tested?**",
        "- `make test` passed.",
        "## Rollout",
        "At once.",
        "## Screenshots",
        "*Not answered.*",
        "## Checklist",
        "- [x] I added tests (where they make sense)\n- [ ] I updated the docs\n- [ ] I have signed the CLA\n"
        "- [x] AI was used for this change\n- [ ] No AI was used",
        "By sending this you license it under the project's terms.",
        "*Each tick above is the editor's own word. What Pawlwork checked is under Checks.*",
    ]


def test_a_question_about_ai_is_answered_truly_whatever_the_editor_says():
    template = PullRequestTemplate("## Was AI used?\n- [ ] Yes (name it)\n- [ ] No")
    assert "- [x] Yes (name it)\n- [ ] No" in template.fill(ANSWERS._replace(checked=["No"]))


def test_the_template_is_found_where_each_forge_keeps_it():
    for path in (
        "docs/pull_request_template.md",
        ".github/PULL_REQUEST_TEMPLATE.md",
        ".gitea/pull_request_template.md",
    ):
        assert find_template(["a.md", path], str).source == path
    assert find_template([".gitlab/merge_request_templates/Default.md"], str)
    assert not find_template(["vendor/x/.github/pull_request_template.md"], str)


@given(st.lists(st.sampled_from([*TEMPLATE.splitlines(), "```", "<!--", "**", "### Summary", "#"]), max_size=25))
def test_whatever_the_template_the_summary_stands_once_and_no_issue_is_closed(lines):
    text = PullRequestTemplate("\n".join(lines)).fill(ANSWERS)
    assert text.count("It adds.") == 1 and "#123" not in text and "<!--" not in text


def test_a_summary_keeps_its_shape_and_can_do_nothing():
    text = "# One\nline, **bold**.\n\n- @you\n- `a`\n\n```py\nx = 1\n```\n\n/merge <img> fixes #1"
    expected = "One line, bold.\n\n- @&#8203;you\n- `a`\n\n```py\nx = 1\n```\n\n\\/merge &lt;img&gt; fixes #&#8203;1"
    assert inert_blocks(text) == expected


@given(st.lists(st.sampled_from(["\n", "\n\n", "```", "- ", "  ", "<b>", "@me", "/merge", "word", "~~~"]), max_size=20))
def test_no_text_can_leave_a_code_block_open_or_act_outside_one(pieces):
    outside = re.sub(r"(?ms)^(```+)\w*\n.*?^\1$|`[^`\n]+`", "", inert_blocks("".join(pieces)))
    assert not re.search(r"(?m)^ *(```|~~~|/)|<b>|(?<!\w)@me", outside)
