"""A damaged file of any format is read or refused. It never ends `kb add` with a traceback."""

import io
import json
import os
import random
import re
import zipfile
from contextlib import suppress

import pytest

from pawlwork.knowledge.ingest.readers.archive import ArchiveReader
from pawlwork.knowledge.ingest.readers.content import NotAnExport, UnreadableInput
from pawlwork.knowledge.ingest.readers.formats import RECORD_READERS, parse_file

from helpers import documents

TRIES = int(os.environ.get("TRIES", "40"))
TABLE = [["Plan", "Seats", "Price"], ["Mini", "1", "$5"], ["Pro", "10", "$20"]]
HTML = """<title>T</title><base href="/a/"><h1 id=a>Plans</h1><a href="b.html#c">b</a><ol start=3><li>x</ol>
<table><tr><th rowspan=2>Plan<th colspan=2>Has<tr><th>SSO<th>API<tr><td>Pro<td><img alt=No><td>Yes</table>"""
MAIL = """From: a@example.com\nSubject: =?utf-8?q?Pr=C3=A9is?=\nDate: Fri, 02 Jan 2026 10:00:00 +0000
Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/html; charset="utf-8"\n\n<p>Text</p>
--b\nContent-Disposition: attachment; filename="a.txt"\nContent-Transfer-Encoding: base64\n\nQW50\n--b--\n"""
CONFLUENCE = """<hibernate-generic><object class="Page"><id name="id">1</id><property name="title">A</property>
<property name="contentStatus">current</property></object><object class="BodyContent"><id name="id">2</id>
<property name="body">&lt;p&gt;Text&lt;/p&gt;</property><property name="content"><id name="id">1</id></property>
</object></hibernate-generic>"""
OUTPUTS = [{"output_type": "stream", "text": ["3"]}, {"output_type": "execute_result", "data": {"text/plain": "3"}}]
CELLS = [{"cell_type": "markdown", "source": ["# T"]}, {"cell_type": "code", "source": "1 + 2", "outputs": OUTPUTS}]
ARTICLE = {"id": 1, "title": "A", "body": "<p>B</p>", "html_url": "https://example.com/1", "label_names": ["x"]}
TRANSLATED = {"id": "2", "title": "A", "state": "published", "translated_content": {"fr": {"title": "B", "body": "C"}}}
TICKET = {"id": 3, "subject": "A", "description": "B", "comments": [{"body": "C", "public": True}]}
SAMPLES = {
    "a.docx": documents.docx("Plans", "Text.", TABLE[0]),
    "a.xlsx": documents.xlsx(TABLE, TABLE, merged=["A2:A3"]),
    "a.pptx": documents.pptx("One", "Two"),
    "a.epub": documents.epub("Book", "<h1>Plans</h1><p>Text</p>"),
    "a.pdf": documents.pdf_of_pages(documents.pdf_page("Plans", *TABLE), bookmark="Plans"),
    "a.zip": documents.zipped({"a.md": "# A\n\nText", "b.csv": "question,answer\nWhy?,So."}),
    "a.html": HTML,
    "a.md": "---\ntitle: A\ntags: [x]\n---\n# A\n\n<!-- b -->\n| a | b |\n|---|---|\n| 1 | 2 |\n",
    "a.rst": "Plans\n=====\n\n.. list-table::\n   :header-rows: 1\n\n   * - A\n   * - :ref:`b`\n\n.. note:: Text\n",
    "a.eml": MAIL,
    "a.mbox": f"From a@example.com Fri Jan  2 10:00:00 2026\n{MAIL}",
    "a.csv": 'id;question;answer\n7;Why?;"So;\nthere"\n',
    "confluence.xml": CONFLUENCE,
    "a.ipynb": json.dumps({"cells": CELLS, "metadata": {"language_info": {"name": "python"}}}),
    "articles.json": json.dumps({"articles": [ARTICLE, TRANSLATED]}),
    "tickets.jsonl": json.dumps(TICKET),
}
PIECES = [b"", b"0", b"-1", b"99999999999", b"null", b"[]", b"{}", b'"x"', b"[1]", b"<", b"\n", b"\xff", b"\\ud800"]
TOKEN = re.compile(rb'"[^"]*"|\[[^][]*\]|\{[^{}]*\}|<[^<>]*>|\w+|\W')


def sample_of(name):
    return SAMPLES[name] if isinstance(SAMPLES[name], bytes) else SAMPLES[name].encode()


def damage(data, chance):
    """Most damage to an archive goes into one of its members, since a checksum would catch it otherwise."""
    if data.startswith(b"PK") and chance.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        name = chance.choice(list(members))
        return documents.zipped(members | {name: damage(members[name], chance)})
    for _ in range(chance.randint(1, 3)):
        token = TOKEN.search(data, chance.randrange(len(data) + 1))
        if token:
            data = data[: token.start()] + chance.choice([*PIECES, token[0] * 2]) + data[token.end() :]
    return data[: chance.randrange(len(data) + 1)] if chance.random() < 0.1 else data


def read(data, suffix):
    reader = ArchiveReader([]).read if suffix == ".zip" else RECORD_READERS.get(suffix)
    return list(reader(data)) if reader else parse_file(data, suffix, "https://example.com/a").text


@pytest.mark.parametrize("name", SAMPLES)
def test_damage_is_read_or_refused(name):
    sample = sample_of(name)
    suffix = name[name.index(".") :]
    assert read(sample, suffix)
    for seed in range(TRIES):
        with suppress(UnreadableInput, NotAnExport):
            read(damage(sample, random.Random(seed)), suffix)


@pytest.mark.parametrize("mail", [MAIL.replace("2026", "99999999999"), "Content-Type: multipart/mixed\n\nText"])
def test_a_mail_that_cannot_be_read_is_refused(mail):
    with pytest.raises(UnreadableInput, match="damaged"):
        read(mail.encode(), ".eml")


def test_a_mail_with_only_a_subject_is_read():
    assert parse_file(b"Subject: Closed on Friday\n\n", ".eml").title == "Closed on Friday"


@pytest.mark.slow
def test_a_folder_of_damaged_files_is_indexed_as_far_as_it_can_be(new_project, embedder):
    project = new_project()
    for name in SAMPLES:
        project.write({f"docs/{seed}-{name}": damage(sample_of(name), random.Random(seed)) for seed in range(TRIES)})
    added = project.pawl("kb", "add", "docs")
    assert added.code == 1 and added.json["added"] > TRIES and "Traceback" not in added.err
    assert project.pawl("kb", "search", "plans").json
