"""Splitting, terms, figures and fusion, none of which needs a store."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.knowledge.answers.figures import SourceFigures
from pawlwork.knowledge.documents import Document
from pawlwork.knowledge.ingest.chunking import split_document
from pawlwork.knowledge.search.fusion import fuse
from pawlwork.knowledge.search.languages import detect_language, english_share
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.store import Candidate

WINDOW = 40
TABLE = "| Code | Meaning |\n| --- | --- |\n" + "".join(f"| E{n} | fault number {n} |\n" for n in range(30))
CODE = "```python\n# not a heading\n" + "".join(f"step({n})\n\n" for n in range(30)) + "```\n"


def count(text):
    return len(re.findall(r"[a-z0-9]{1,8}|\S", text, re.I))


def pieces_of(text, kind="markdown"):
    return split_document(Document("page", "Guide", text, format=kind), WINDOW, count)


def test_chunks_follow_the_headings_and_carry_their_path():
    pieces = pieces_of("# Guide\n\nIntro.\n\n## Pump\n\n### Noise\n\nIt hums.\n\nLamp\n----\n\nIt shines.\n")
    assert [(piece.chunk.headings, piece.text) for piece in pieces] == [
        ("", "Guide\nIntro."),
        ("Pump > Noise", "Guide > Pump > Noise\nIt hums."),
        ("Lamp", "Guide > Lamp\nIt shines."),
    ]


@pytest.mark.parametrize(("block", "in_every_part"), [(TABLE, "Code | Meaning"), (CODE, "Guide\n")])
def test_a_long_table_or_code_block_is_embedded_in_parts_and_found_whole(block, in_every_part):
    before, *parts, after = pieces_of(text := f"Before.\n\n{block}\nAfter.")
    assert len(parts) > 2 and {text[part.chunk.start : part.chunk.end] for part in parts} == {block}
    assert all(in_every_part in part.text for part in parts) and after.chunk.headings == before.chunk.headings == ""


_FRAGMENTS = ["\n", "\n\n", "\n# ", "\n## H\n", "\n```\n", "\n| a | b |\n", "|---|---|\n", "\n- ", "\n> ", ". ", "    "]


@given(
    st.lists(st.sampled_from([*_FRAGMENTS, "word " * 30, "水" * 70, "x" * 400, "\x0c", "\u2028", None]), max_size=30),
    st.sampled_from(["markdown", "code"]),
)
def test_every_chunk_fits_the_window_and_no_word_is_lost(fragments, kind):
    text = "".join(fragment or f" mark{number} " for number, fragment in enumerate(fragments))
    pieces = pieces_of(text, kind)
    assert set(re.findall(r"mark\d+", text)) <= {word for piece in pieces for word in piece.text.split()}
    assert all(0 <= piece.chunk.start <= piece.chunk.end <= len(text) for piece in pieces)
    assert all(count(piece.text) <= WINDOW for piece in pieces) or len(pieces) == 1


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_a_text_is_found_by_its_own_terms_and_none_has_a_space(text):
    assert set(extract_terms(text, is_query=True)) <= set(terms := extract_terms(text))
    assert all(term and term.split() == [term] for term in terms)


@pytest.mark.parametrize(
    ("query", "text"),
    [("wifi", "Wi-Fi"), ("read file", "readFile"), ("cafe", "Café"), ("pumps", "pumping"), ("2.1", "v2.1")],
)
def test_a_word_is_found_however_it_is_written(query, text):
    assert set(extract_terms(query, is_query=True)) <= set(extract_terms(text))


@pytest.mark.parametrize(
    ("claim", "source", "missing"),
    [
        ("1. It holds 2,5 l\n2. for $14.00", "2.5 litres, $14", []),
        ("1500 hours, 2 years, 7 天", "1,500 hours or two years, 七天", []),
        ("25 litres, or 5", "2.5 litres", ["25 litres", "5"]),
        ("100 days on 2.1.3", "10 days on 2.1.30", ["100 days", "2.1.3"]),
    ],
)
def test_figures_are_compared_by_value(claim, source, missing):
    assert SourceFigures(source).missing_from(claim) == missing


def test_the_embedder_counts_for_less_in_a_language_that_it_does_not_know():
    keyword = [Candidate("a", 0, 9), Candidate("b", 0, 8), Candidate("c", 0, 1)]
    semantic = [Candidate("b", 0, 0.9), Candidate("c", 0, 0.8), Candidate("a", 0, 0.1)]
    assert fuse(keyword, semantic, english_share("the pump is loud"), 2000)[0].id == "b"
    assert fuse(keyword, semantic, english_share("水泵声音很大"), 2000)[0].id == "a"
    assert [detect_language(text) for text in ("Wi-Fi 连接失败", "Wie kann ich zahlen?", "E04")] == [
        "Chinese",
        "German",
        None,
    ]
