"""A company's files: each value stays with its row and its heading, and nothing is dropped without a word."""

import json
import random
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.knowledge.documents import Document
from pawlwork.knowledge.ingest.chunking import split_document
from pawlwork.knowledge.ingest.readers.content import Omission, UnreadableInput
from pawlwork.knowledge.ingest.readers.csv_records import read_table
from pawlwork.knowledge.ingest.readers.formats import parse_file

from helpers import documents
from helpers.documents import SCANNED_PAGE, pdf_of_pages, pdf_page, word_file, word_paragraph, word_run, xlsx

PRICES = [["Plan", "Seats", "Price"], ["Mini", "1", "$5"], ["Pro", "10", "$20"], ["Max", "50", "$80"]]


def rows_of(markdown):
    """Each table's rows, by their headings."""
    rows = []
    for block in markdown.split("\n\n"):
        lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.split("\n") if line.startswith("|")]
        rows += [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]
    return rows


def by_heading(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1254", "Siparişiniz üç iş günü içinde kargoya verilir."),
        ("cp1253", "Η παραγγελία σας αποστέλλεται εντός τριών ημερών."),  # noqa: RUF001
        ("cp1252", "Die Gebühr für die Rücksendung beträgt fünf €."),
    ],
)
def test_fault_k1_text_in_any_usual_code_page(encoding, text):
    assert parse_file(text.encode(encoding), ".txt").text == text


def test_fault_k2_an_html_table_with_merged_cells_and_icons():
    html = """<table><thead><tr><th rowspan=2>Plan<th rowspan=2>Term<th colspan=2>Has<tr><th>SSO<th>API<tbody>
        <tr><td rowspan=2>Pro<td>Month<td><img src=a.png alt=No><td><svg><title>Yes</title></svg>
        <tr><td>Year<td><i class="fa fa-check"></i><td><span class="icon icon-cross"></span>
        <tr><td>Max<td>Any<td colspan=2>Yes</table>"""
    expected = [["Pro", "Month", "No", "Yes"], ["Pro", "Year", "✓", "✗"], ["Max", "Any", "Yes", "Yes"]]
    header = ["Plan", "Term", "Has / SSO", "Has / API"]
    assert rows_of(parse_file(html.encode(), ".html").text) == by_heading([header, *expected])


@given(st.randoms(use_true_random=False))
def test_each_place_of_a_table_has_the_value_of_the_cell_that_covers_it(chance):
    places, html = {}, "<table><tr><th>c0<th>c1<th>c2<th>c3"
    for row in range(5):
        html += f"<tr><td>r{row}"
        for column in range(1, 4):
            if (row, column) not in places:
                width = 2 if column < 3 and (row, column + 1) not in places and chance.random() < 0.3 else 1
                height = chance.randint(1, min(3, 5 - row))
                places |= {
                    (row + down, column + across): f"v{row}{column}"
                    for down in range(height)
                    for across in range(width)
                }
                html += f"<td rowspan={height} colspan={width}>v{row}{column}"
    read = rows_of(parse_file(html.encode(), ".html").text)
    assert {(row, column): read[row][f"c{column}"] for row, column in places} == places


def test_faults_k2_and_k3_word():
    def cell(text, merge=""):
        return f"<w:tc><w:tcPr>{merge}</w:tcPr>{word_paragraph(text)}</w:tc>"

    rows = [cell("Plan") + cell("Price"), cell("Pro", '<w:vMerge w:val="restart"/>') + cell("$20")]
    rows.append(cell("", "<w:vMerge/>") + cell("$200"))
    runs = f'<w:fldSimple w:instr="REF a">{word_run("Field.")}</w:fldSimple><w:moveTo>{word_run("Moved.")}</w:moveTo>'
    runs += f"<w:moveFrom>{word_run('Old.')}</w:moveFrom><m:oMath><m:r><m:t>x=2</m:t></m:r></m:oMath>"
    runs += "<w:r><w:rPr><w:vanish/></w:rPr><w:t>Secret.</w:t></w:r>"
    table = "".join(f"<w:tr>{row}</w:tr>" for row in rows)
    content = parse_file(word_file(f"<w:p>{runs}</w:p><w:tbl>{table}</w:tbl>", header="Valid until May"), ".docx")
    assert content.text.startswith("Field.Moved.$x=2$\n") and content.text.endswith("Valid until May")
    assert rows_of(content.text) == by_heading([["Plan", "Price"], ["Pro", "$20"], ["Pro", "$200"]])
    assert content.omissions == ("hidden text",)


@pytest.mark.parametrize(
    "table",
    [
        "Prices, 2026\n\nPlan,Seats,Price\nMini,1,$5\nPro,10,$20\n",
        "Prices,,\nExported,,\nPlan,Seats,Price\nMini,1,$5\nPro,10,$20\n",
        "Plan|Seats|Price\nMini|1|$5\nPro|10|$20\n",
    ],
)
def test_fault_k4_a_table_with_titles_or_bars_reads_like_a_clean_one(table):
    contents = [record.content for record in read_table(table.encode())]
    assert [content.metadata for content in contents if not isinstance(content, Omission)] == by_heading(PRICES[:3])


def test_fault_k4_a_table_with_no_header_keeps_its_first_row_and_says_so():
    note, first, second = (record.content for record in read_table(b"Mini,1,$5\nPro,10,$20\n"))
    assert "no header" in note.what and (first.metadata["column 1"], second.metadata["column 3"]) == ("Mini", "$20")


def test_fault_k7_a_sheet_with_a_title_gaps_and_a_second_table():
    rates = [["Zone", "Cost"], ["EU", "4"], ["US", "9"]]
    sheet = [["Price list"], [], *PRICES[:3], [], PRICES[3], [], ["Shipping"], *rates]
    content = parse_file(xlsx(sheet, [["Margin", "90%"]], merged=["A1:C1"]), ".xlsx")
    assert rows_of(content.text) == by_heading(PRICES) + by_heading(rates) and content.text.count("Price list") == 1
    assert "Margin" not in content.text and content.omissions == ("hidden sheets, rows or columns",)


def test_fault_k7_slides_books_notebooks_and_mail():
    slides = parse_file(documents.pptx("Shown", "Unshown"), ".pptx")
    assert (slides.text, slides.omissions) == ("Shown", ("1 hidden slide",))
    book = parse_file(documents.epub("Manual", "<p>Descale it.</p>"), ".epub")
    assert book.title == "Manual" and "Descale it." in book.text

    outputs = [{"text": ["42\n"]}, {"data": {"image/png": "AAAA"}}]
    cells = [
        {"cell_type": "markdown", "source": ["# Sums"]},
        {"cell_type": "code", "source": "f()", "outputs": outputs},
    ]
    notebook = parse_file(json.dumps({"cells": cells}).encode(), ".ipynb")
    assert (notebook.title, notebook.omissions) == ("Sums", ("1 picture",)) and "f()" in notebook.text
    assert "42" in notebook.text

    message = EmailMessage()
    message["Subject"] = "Rückgabe"
    message.set_content("<p>Binnen <b>30</b> Tagen</p>", subtype="html", charset="latin-1")
    message.add_attachment(b"x", "application", "pdf", filename="form.pdf")
    mail = parse_file(bytes(message), ".eml")
    assert (mail.title, mail.text, mail.omissions) == ("Rückgabe", "Binnen **30** Tagen", ("the attachment form.pdf",))


@pytest.mark.parametrize("suffix", [".docx", ".xlsx", ".pptx", ".epub", ".pdf", ".ipynb", ".msg"])
def test_a_damaged_file_is_refused_or_read_and_never_crashes(suffix):
    whole = {".xlsx": xlsx(PRICES), ".pdf": pdf_of_pages(pdf_page(*PRICES))}.get(suffix) or documents.docx(
        "A", "B", "C"
    )
    chance = random.Random(suffix)
    refusals = 0
    for _ in range(25):
        damaged = bytearray(whole[: chance.choice([len(whole), chance.randrange(len(whole))])])
        for _ in range(3):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            parse_file(bytes(damaged), suffix)
        except UnreadableInput:
            refusals += 1
    assert refusals


def test_fault_k9_a_pdfs_table_goes_on_over_pages_and_a_scanned_page_is_named():
    more = [["Team", "99", "$150"], ["Firm", "500", "$600"], ["All", "999", "$990"]]
    content = parse_file(pdf_of_pages(pdf_page("Prices", *PRICES), pdf_page(*more), SCANNED_PAGE), ".pdf")
    assert rows_of(content.text) == by_heading([*PRICES, *more]) and "page 3" in content.omissions[0]
    with pytest.raises(UnreadableInput, match="scan"):
        parse_file(pdf_of_pages(SCANNED_PAGE), ".pdf")


def test_rst_keeps_what_only_sphinx_knows_and_reads_no_other_file(tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    source = f"""Refunds
=======

See :ref:`the terms <terms>`.

.. tabs::
   :sync: a

   Within 30 days.

.. include:: {tmp_path}/secret

.. raw:: html
   :file: {tmp_path}/secret

==== ====
a    broken table
==== ==
"""
    content = parse_file(source.encode(), ".rst")
    assert content.title == "Refunds" and "hunter2" not in content.text and "included file" in content.omissions[0]
    assert all(part in content.text for part in ("See the terms.", "Within 30 days.", "broken table"))


def test_every_passage_of_a_long_table_has_its_header_and_whole_rows():
    table = [["Part", "Note", "Price"], *([f"P{n}", "It fits. " * (n % 40 + 1) + "End", f"${n}"] for n in range(150))]
    text = parse_file(xlsx(table), ".xlsx").text
    chunks = split_document(Document("a", "Parts", text), 60, lambda text: len(text.split()))
    rows = [row for chunk, _ in chunks for row in rows_of(chunk.passage_in(text))]
    assert {tuple(row.items()) for row in rows} == {tuple(row.items()) for row in by_heading(table)}
    assert all("Part | Note | Price" in embedded for _, embedded in chunks)


@pytest.mark.slow
def test_fault_k9_a_hit_leads_to_its_section_or_page_at_the_public_address(kb_project):
    kb_project.write(
        {
            "docs/guide/index.md": "# Guide\n\nAlpha.\n\n## Set it up!\n\nBravo.\n\n## Other {#more}\n\nCharlie.",
            "docs/pump.rst": "Pump\n====\n\nNoise level\n-----------\n\nDelta.\n",
            "docs/a b.pdf": pdf_of_pages(pdf_page("One."), SCANNED_PAGE, pdf_page("Echo.")),
            "docs/faq.html": "<h1>FAQ</h1><section id=q1><h2>Why?</h2><p>Foxtrot.</section><h2>No anchor</h2>Golf.",
        }
    )
    added = kb_project.kb("add", "docs", "--published-at", "https://example.com/help")
    assert added.code == 0 and "a b.pdf: the pictures on page 2" in added.err

    def address(word):
        return kb_project.kb("search", "--mode=keyword", word).json[0]["url"].removeprefix("https://example.com/help/")

    assert list(map(address, ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf"])) == [
        *("guide/", "guide/#set-it-up", "guide/#more", "pump/#noise-level"),
        *("a%20b.pdf#page=3", "faq.html#q1", "faq.html"),
    ]
    kb_project.kb("add", "docs", "--published-at", "https://example.com/help/{page}.html")
    assert address("delta") == "pump.html#noise-level"
