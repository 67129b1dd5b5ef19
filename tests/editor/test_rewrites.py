import pytest

from pawlwork.editor.text_mode.rewrites import apply_rewrite
from pawlwork.errors import ToolError

CLASS = "import os\n\n\nclass A:\n    def f(self):\n        return 1\n\n    def g(self):\n        return 2\n"
SCRIPT = "function f() {\n  return 1;\n}\n\nfunction g() {\n  return 2;\n}\n"


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("path", "current", "reply"),
    [
        ("a.js", SCRIPT, "function f() {\n  return 3;\n}\n"),
        ("a.py", CLASS, "    def f(self):\n        return 3\n"),
        ("a.py", CLASS, "def f(self):\n    return 3\n"),
        ("a.py", CLASS, "class A:\n    def f(self):\n        return 3\n"),
    ],
)
def test_a_fragment_never_replaces_a_file(path, current, reply, is_named):
    with pytest.raises(ToolError):
        apply_rewrite(path, current, reply, is_named)


@pytest.mark.parametrize("reply", [CLASS.replace("def g", "def renamed"), CLASS.removeprefix("import os\n\n\n")])
def test_a_named_whole_file_is_taken_as_it_is(reply):
    assert apply_rewrite("a.py", CLASS, reply, is_named=True) == reply


def test_a_long_function_that_is_named_like_a_whole_file_still_loses_nothing():
    function = "def long():\n" + "    print(os.sep)\n" * 30
    current = f"import os\n\n\ndef short():\n    pass\n\n\n{function}"
    assert apply_rewrite("a.py", current, function.replace("sep", "name"), True) == current.replace("sep", "name")


def test_a_test_that_is_given_as_an_example_stays_out_of_the_source():
    source = "def f():\n    return 1\n\n\ndef g():\n    return 2\n"
    reply = "def f():\n    return 3\n\n\ndef test_f():\n    assert f() == 3\n"
    assert apply_rewrite("a.py", source, reply, is_named=False) == source.replace("1", "3")
