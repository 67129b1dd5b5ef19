import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.models.messages import ToolSpec
from pawlwork.models.written_calls import split_written_calls

TOOLS = [ToolSpec("shell", "", {"properties": {"command": {"type": "string"}, "paths": {"type": "array"}}})]
JSON = '{"name": "shell", "arguments": {"command": "ls"}}'


def calls_in(text):
    return [(call.name, json.loads(call.arguments)) for call in split_written_calls(text, TOOLS)[1]]


@pytest.mark.parametrize(
    "text",
    [
        JSON,
        f"I will look first.\n{JSON}\n",
        f"```json\n{JSON}\n```",
        f"Looking. <tool_call>{JSON}</tool_call>",
        f"I would like to look.\n<tool_call>{JSON}</tool_call>",
        f"<tool_call>{JSON}</tool_call>\nThat should do it.",
        f"[TOOL_CALLS] [{JSON}]",
        '{"type": "function", "function": {"name": "shell", "arguments": "{\\"command\\": \\"ls\\"}"}}',
        "<tool_call>\n<function=shell>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>",
        '<function_calls><invoke name="shell"><parameter name="command">ls</parameter></invoke></function_calls>',
        '<function=shell>{"command": "ls"}</function>',
        "<shell>\n<command>ls</command>\n</shell>",
    ],
)
def test_m1_written_calls_are_found(text):
    assert calls_in(text) == [("shell", {"command": "ls"})]


@pytest.mark.parametrize(
    "text",
    [
        f"The call `{JSON}` lists files.",
        f"{JSON}\nThat is how one lists files.",
        f"The log had this:\n```json\n{JSON}\n```",
        f"Do not run this:\n<tool_call>{JSON}</tool_call>",
        f"The docs show <tool_call>{JSON}</tool_call>",
        f"For example:\n<tool_call>{JSON}</tool_call>",
        f"It said:\n> <tool_call>{JSON}</tool_call>",
        f"It said `<tool_call>{JSON}</tool_call>`",
        '{"name": "my-package", "version": "1.0"}',
        "<div><command>ls</command></div>",
    ],
)
def test_m1_quoted_calls_are_left_alone(text):
    assert split_written_calls(text, TOOLS) == (text, [])


def test_lists_inside_xml_are_read_as_json():
    assert calls_in('<shell><paths>["a"]</paths><command>[1]</command></shell>') == [
        ("shell", {"paths": ["a"], "command": "[1]"})
    ]


@given(st.text())
def test_any_argument_survives_the_trip(command):
    written = json.dumps({"name": "shell", "arguments": {"command": command}})
    assert calls_in(f"<tool_call>{written}</tool_call>") == [("shell", {"command": command})]


@given(st.lists(st.sampled_from([JSON, "<tool_call>", "</shell>", "<shell>", "{", "[", "]", "\n", "```", '"', "x"])))
def test_fragments_never_crash_or_invent_a_tool(pieces):
    prose, calls = split_written_calls(text := "".join(pieces), TOOLS)
    assert prose in text and all(call.name == "shell" for call in calls)
