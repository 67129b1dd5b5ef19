"""Properties of the parsers of comments, agents' messages, forms and changelogs, on text made of their own syntax."""

import json
from datetime import UTC, date, datetime

from hypothesis import given
from hypothesis import strategies as st

from pawlwork.forge.values import ForgeComment
from pawlwork.watch.commands import parse_command
from pawlwork.workflows.delivery.rounds.description_parser import parse_free_text, parse_labelled
from pawlwork.workflows.sdk.update.changelog import with_entries
from pawlwork.workflows.sdk.wire.forms import bracket_pairs, decode_form


def made_of(*pieces):
    return st.lists(st.sampled_from([*pieces, " ", "\n", "\n\n", "\r\n", "word"]), max_size=25).map("".join)


@given(made_of("/pawl", "/pawl approve", "approve", "stop", "plan 1", "> ", "```", "<!--", "-->", "not "))
def test_only_a_comment_that_begins_with_the_command_approves(text):
    now = datetime.now(UTC)
    command = parse_command(ForgeComment("issue-1", "writer", text, now, now))
    if command and command.verb != "misplaced":
        assert text.lstrip().startswith("/pawl")
    if command and command.verb == "approve":
        assert "approve" in text


@given(made_of("Title:", "Summary:", "Caveats:", "## Tests", "- ", "- [x] ", "**", "fix: a", "REPLY 1: secret\n", "."))
def test_a_description_holds_only_what_the_message_said(message):
    for description in filter(None, [parse_labelled(message, ["Tests"]), parse_free_text(message)]):
        texts = [description.title, description.summary, *description.caveats, *description.sections.values()]
        assert "\n" not in description.title
        assert "".join(texts).count("word") <= 2 * message.count("word")


NAMES = st.sampled_from("abc")
FORM_VALUES = st.recursive(
    st.integers(0, 9),
    lambda inner: st.lists(inner, min_size=2, max_size=3) | st.dictionaries(NAMES, inner, min_size=1),
    max_leaves=10,
)


@given(st.dictionaries(NAMES, FORM_VALUES))
def test_a_form_reads_back_from_brackets_and_from_json(fields):
    assert decode_form(bracket_pairs(fields), json.loads) == fields
    assert decode_form([(name, json.dumps(value)) for name, value in fields.items()], json.loads) == fields


@given(
    made_of(
        "# Changelog\n", "## ", "### ", "[1.2.0]", "v1.1.0", " - 2026-01-02", "Unreleased", "Added", "- old", "[a]: b"
    ),
    st.sampled_from(["", "2.0.0"]),
)
def test_a_changelog_gains_its_entry_on_a_line_of_its_own_and_loses_nothing(text, version):
    lines = with_entries(text, version, {"Added": ["The entry"]}, date(2027, 1, 2)).splitlines()
    assert lines.count("- The entry") == 1
    remaining = iter(lines)
    assert all(line in remaining for line in text.splitlines() if line.strip())
