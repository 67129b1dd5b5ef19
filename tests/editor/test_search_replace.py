import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.editor.search_replace import replace_once
from pawlwork.errors import ToolError
from pawlwork.text import decode

SOURCE = "class A:\n    def f(self):\n        if x:\n            return 1\n        return 2\n"


def edit(data, old, new):
    decoded = decode(data)
    return decoded.encode(replace_once(decoded.text, old, new))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nx = 1\r\nb\r\n", b"a\r\nx = 2\r\ny = 3\r\nb\r\n"),
        (b"a\nx = 1\r\nb\rc\n", b"a\nx = 2\r\ny = 3\r\nb\rc\n"),
        (b"a\r\nx = 1", b"a\r\nx = 2\r\ny = 3"),
        (codecs.BOM_UTF8 + b"x = 1\n", codecs.BOM_UTF8 + b"x = 2\ny = 3\n"),
        *(
            (f"{comment}\nx = 1\n".encode(encoding), f"{comment}\nx = 2\ny = 3\n".encode(encoding))
            for comment, encoding in [
                ("# café", "latin-1"),
                ("# 退款说明", "gbk"),
                ("# é", "utf-16"),
                ("# a", "utf-16-be"),
            ]
        ),
    ],
)
def test_t1_every_byte_outside_the_edit_is_kept(before, after):
    assert edit(before, "x = 1", "x = 2\ny = 3") == after


@pytest.mark.parametrize(("old", "new", "encoding"), [("café", "thé", "latin-1"), ("退款说明", "退货说明", "gbk")])
def test_t1_text_in_a_legacy_encoding_can_be_found_and_written(old, new, encoding):
    assert edit(f"name = '{old}'\n".encode(encoding), old, new) == f"name = '{new}'\n".encode(encoding)


def test_t1_unchanged_lines_inside_an_edit_keep_their_own_ends():
    assert edit(b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nb\nC\n") == b"a\r\nb\nC\r\nd\n"


@given(st.binary().filter(lambda data: b"\0" not in data and b"@" not in data))
def test_t1_whatever_the_bytes_around_it(noise):
    before = b"# " + noise + b" \n @old@ \n " + noise
    assert edit(before, "@old@", "@new@") == before.replace(b"@old@", b"@new@")


@pytest.mark.parametrize("indent", ["", "    ", " " * 12, "\t"])
def test_t2_an_edit_one_indent_off_is_applied_at_the_files_indent(indent):
    old, new = f"{indent}if x:\n{indent}    return 1\n", f"{indent}if y:\n{indent}    go()\n{indent}stop()\n"
    expected = SOURCE.replace("if x:\n            return 1", "if y:\n            go()\n        stop()")
    assert replace_once(SOURCE, old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("    return 2", "    go()\n    return 3", "go()\n    return 3"),
        ("return 2", "go()\nreturn 3", "go()\nreturn 3"),
        ("return 2", "go()\n        return 3", "go()\n        return 3"),
        ("return 2", "if y:\n    return 3", "if y:\n    return 3"),
        ("return 2", "return 2\n\n\ndef g():\n    pass", "return 2\n\n\ndef g():\n    pass"),
    ],
)
def test_t2_new_lines_land_where_they_were_written(old, new, expected):
    assert replace_once(SOURCE, old, new) == SOURCE.replace("return 2", expected)


@pytest.mark.parametrize("old", ["go()", "go()\nstop()"])
def test_t2_text_that_fits_two_places_is_refused(old):
    with pytest.raises(ToolError, match=r"more than one place \(lines 1, 3\)"):
        replace_once("  go()\n  stop()\n    go()\n    stop()\n", old, "x")


def test_t2_text_that_fits_nowhere_is_refused_with_the_nearest_lines():
    with pytest.raises(ToolError, match=r"\n52\t    def f\(self\):"):
        replace_once("pass\n" * 50 + SOURCE, "def f(self, x):", "def g():")


def test_fault_d4_an_exact_match_is_replaced_as_written():
    assert replace_once("a:\n  b: 1\n", "b: 1", "b: 1\nc: 2") == "a:\n  b: 1\nc: 2\n"


@given(st.text(" \t"), st.text("ab: {\t\n"))
def test_fault_d4_whatever_the_indent_and_the_new_text(indent, new):
    assert replace_once(f"a:\n{indent}old\nz\n", "old", new) == f"a:\n{indent}{new}\nz\n"
