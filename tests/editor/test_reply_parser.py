import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.editor.text_mode.reply_parser import parse_edits
from pawlwork.errors import ToolError

MODULE = '"""Doc."""\nimport os\n\nLIMIT = 1\n\n\ndef one():\n    return 1\n\n\n@cache\ndef two():\n    return 3\n'
FILES = {"src/m.py": MODULE, "app.js": "function start() {\n  return 1;\n}\n"}


def edits(text):
    return [(call.name, json.loads(call.arguments)) for call in parse_edits(text, list(FILES), FILES.get)]


@pytest.mark.parametrize(
    "label", ["new.txt\n```", "**`new.txt`**:\n\n```text", "### File: new.txt\n```", "```text:new.txt"]
)
def test_a_whole_file_is_named_in_many_ways(label):
    assert edits(f"Sure.\n{label}\nhello\n```") == [("write_file", {"path": "new.txt", "content": "hello\n"})]


def test_a_file_may_hold_code_blocks():
    body = "Run:\n```sh\nmake\n```\n"
    assert edits(f"README.md\n```markdown\n{body}```")[0][1]["content"] == body


def test_one_function_replaces_only_that_function():
    function = "@cache\ndef two():\n    x = 2.5\n    return math.floor(x)\n"
    reply = f"```python\nimport math\n\n{function}\nx = two()\nprint(x)\n```"
    expected = MODULE.replace("return 3", "x = 2.5\n    return math.floor(x)").replace("LIMIT", "import math\n\nLIMIT")
    assert edits(reply) == [("write_file", {"path": "src/m.py", "content": expected})]


@pytest.mark.parametrize("wrap", ["app.js\n```js\n{}\n```", "app.js\n{}", "```\napp.js\n{}\n```", "{}"])
def test_search_and_replace(wrap):
    block = "<<<<<<< SEARCH\n  return 1;\n=======\n  return 2;\n>>>>>>> REPLACE"
    assert edits(wrap.format(block)) == [("edit_file", {"path": "app.js", "old": "  return 1;", "new": "  return 2;"})]


def test_examples_of_use_are_not_edits():
    assert edits("Call it so:\n```python\nprint(two())\n```\n```bash\nimport os\n```") == []


@pytest.mark.parametrize(
    "reply",
    [
        "app.js\n```js\nfunction start() {",
        "app.js\n```js\n// ... rest of the code\n```",
        f"```python\n{MODULE}```",
        "```python\ndef three():\n    pass\n```",
    ],
    ids=["cut off", "elided", "unchanged", "for no known file"],
)
def test_a_reply_that_would_lose_code_or_change_nothing_is_sent_back(reply):
    with pytest.raises(ToolError):
        edits(reply)


PIECES = [
    "```",
    "```python",
    "m.py",
    "<<<<<<< SEARCH",
    "=======",
    ">>>>>>> REPLACE",
    "def one():",
    "    return 5",
    "",
    "\0",
]


@given(st.lists(st.sampled_from(PIECES)))
def test_fragments_give_known_calls_or_a_complaint(lines):
    with suppress(ToolError):
        assert {name for name, _ in edits("\n".join(lines))} <= {"write_file", "edit_file"}


def test_an_empty_search_makes_a_new_file_and_replaces_none():
    block = "{}\n```\n<<<<<<< SEARCH\n=======\nLIMIT = 2\n>>>>>>> REPLACE\n```".format
    assert edits(block("new.py")) == [("write_file", {"path": "new.py", "content": "LIMIT = 2\n"})]
    with pytest.raises(ToolError, match="SEARCH is empty"):
        edits(block("src/m.py"))
