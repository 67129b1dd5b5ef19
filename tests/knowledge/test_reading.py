"""Files as people and programs really write them."""

import pytest

from pawlwork.knowledge.reading.formats import Unreadable, read_html


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (b"<html><head><title>T</title><body><p>Body", "Body"),
        (b"<ul><li>a<ul><li>b<li>c</ul><li>d</ul>", "* a\n  + b\n  + c\n* d"),
        (b"<table><thead><tr><th>A<th>B<tbody><tr><td><p>1<td>2</table>", "| A | B |\n| --- | --- |\n| 1 | 2 |"),
        pytest.param(b"<p>x" * 600, "\n\n".join("x" * 600), id="paragraphs"),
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
    with pytest.raises(Unreadable, match="has markup"):
        read_html('<ol start="²"><li>x</ol>'.encode())
