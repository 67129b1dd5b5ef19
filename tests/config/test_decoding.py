"""Files are read in the encoding that they were saved in, and can be written back byte for byte."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.jsonc import parse_jsonc
from pawlwork.text import decode

TEXT_WITHOUT_NUL = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff"))


@given(st.sampled_from(["", "# coding: cp1252\n", '<meta charset="gbk">', "%PDF-", "+/v8"]), TEXT_WITHOUT_NUL)
def test_utf8_is_never_misread(start, rest):
    assert decode((start + rest).encode()) == (start + rest, "utf-8", b"")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["", "退款说明", "x = 1\r\n"])
def test_a_byte_order_mark_is_not_text_and_is_written_back(encoding, text):
    data = f"\ufeff{text}".encode(encoding)
    decoded = decode(data)
    assert decoded.text == text and decoded.encode(text) == data


def test_binary_data_is_not_text():
    assert decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR") is None
    assert decode(b"plain words " * 50 + b"\0\0") is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_makes_a_file_text_even_with_a_nul(encoding):
    text = 'const SEP = "\0";\n'
    assert decode(f"\ufeff{text}".encode(encoding)).text == text


@pytest.mark.parametrize("ending", [', /* "b": 2 */ }', ", // ]\n}", ', // }\n "a": 1}'])
def test_a_comment_may_follow_a_comma_in_jsonc(ending):
    assert parse_jsonc('{"a": 1' + ending) == {"a": 1}
