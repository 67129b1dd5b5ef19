"""Files as people and programs really write them."""

import pytest

from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.knowledge.ingest.readers.csv_records import read_table
from pawlwork.knowledge.ingest.readers.html_page import read_html
from pawlwork.knowledge.ingest.readers.json_records import read_json_lines
from pawlwork.knowledge.ingest.readers.markdown import read_markdown


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (b"<html><head><title>T</title><body><p>Body", "Body"),
        (b"<ul><li>a<ul><li>b<li>c</ul><li>d</ul>", "* a\n  + b\n  + c\n* d"),
        (b"<table><thead><tr><th>A<th>B<tbody><tr><td><p>1<td>2</table>", "| A | B |\n| --- | --- |\n| 1 | 2 |"),
        pytest.param(b"<p>x" * 600, "\n\n".join("x" * 600), id="paragraphs"),
        (b"<table><tr><td><h2>A</h2><table><tr><th>B<tr><td>1</table></table>", "## A\n\n| B |\n| --- |\n| 1 |"),
        (b"<table><tr><td><pre>a\n b</pre></table>", "```\na\n b\n```"),
        (b"<main></main><div>Real</div>", "Real"),
        (b"<main hidden>Old</main><main>New<p hidden>No<div role=tabpanel hidden>Tab</div></main>", "New\n\nTab"),
        (b'<?xml version="1.0"?><html><p>2<sup>10</sup></p></html>', "2^10^"),
        (b"<meta charset=iso-8859-1><p>\x93caf\xe9\x94", "“café”"),
        (b"https://example.com/a", "https://example.com/a"),
    ],
)
def test_html_is_read_as_a_browser_shows_it(html, text):
    assert read_html(html).text == text


def test_the_title_of_a_page_is_not_that_of_its_site_or_of_an_icon():
    assert read_html(b"<div><h1>Acme</h1></div><article><h1>Refunds</h1></article>").title == "Refunds"
    assert read_html(b"<svg><title>Icon</title></svg>Text").title == ""


def test_markup_that_the_libraries_refuse_is_one_file_s_problem():
    with pytest.raises(UnreadableInput, match="has markup"):
        read_html('<ol start="²"><li>x</ol>'.encode())


def test_front_matter_keeps_its_values_as_they_are_written():
    page = b"---\nversion: 2.10\nlang: no\nzip: 01234\nday: 2026-13-01\nn: [3, 0.5]\ndraft: True\n---\n# Learning C#\n"
    content = read_markdown(page)
    written = {"version": "2.10", "lang": "no", "zip": "01234", "day": "2026-13-01", "n": [3, 0.5], "draft": True}
    assert (content.title, content.metadata) == ("Learning C#", written)


def test_a_heading_between_two_rules_is_no_front_matter():
    assert "# Heading" in read_markdown(b"---\n# Heading\n---\nText").text
    assert read_markdown(b"---\n---\n# Heading #\n").title == "Heading"


@pytest.mark.parametrize(
    "table",
    [
        'sep=;\nid;question;answer\n1;Why?;"A, b"',
        "FAQ export;;\n# Exported: 2026-01-02\n;;\nID;Question;Answer\n1;Why?;A, b\n",
        'id, question, answer\n1, Why?, "A, b"',
        'id\tquestion\tanswer\n1\t"Why?"\tA, b',
    ],
)
def test_a_table_is_read_however_it_was_exported(table):
    *_, row = read_table(table.encode())
    assert (row.place, row.id, row.content[:3]) == (len(table.splitlines()), "1", ("Why?", "A, b", {}))


def test_no_cell_of_a_table_is_lost():
    (row,) = read_table(b"tag,tag,,\na,question,c,d,e")
    assert list(row.content.metadata.values()) == ["a", "question", "c", "d", "e"]
    assert next(read_table(b"sku,kind\n5,question")).content.metadata == {"sku": "5", "kind": "question"}
    assert next(read_table(b'id\ttext\n1\t"Low" means refill')).content.text == '"Low" means refill'
    assert list(read_table(b"\n")) == []
    with pytest.raises(UnreadableInput, match="line 3"):
        list(read_table(b'id\ttext\n1\t"Cut\noff'))


def test_a_json_line_may_name_its_text_as_a_table_does():
    assert next(read_json_lines(b'{"id": 1, "title": "T", "content": "Text"}')).content[:2] == ("T", "Text")


def test_fault_g3_a_page_over_the_limit_is_refused_before_it_is_converted():
    with pytest.raises(UnreadableInput, match="10,000,000 characters"):
        read_html(b"<p>%s</p>" % (b"word" * 250) * 10_100)
