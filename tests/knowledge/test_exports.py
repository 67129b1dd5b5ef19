"""What help desks and wikis export."""

import json

import pytest

from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.knowledge.ingest.readers.csv_records import read_table
from pawlwork.knowledge.ingest.readers.drafts import is_marked_as_draft
from pawlwork.knowledge.ingest.readers.json_records import read_json_export

from helpers.documents import zipped

NOTION_ID = "0123456789abcdef" * 2


def indexed(kb_project, open_base, files, *paths):
    kb_project.write(files)
    added = kb_project.kb("add", "--index=exports", *(paths or files))
    store = open_base(kb_index="exports").store
    assert added.code == 0, added.err
    return added, {stored.document.title: stored.document for stored in store.documents(store.stamps()).values()}


def test_fault_k5_a_help_desks_table():
    [row] = read_table(b'Ticket ID,Subject,Description,Status\n17,No power,"<p>Hold <b>reset</b>.</p>",solved\n')
    assert (row.id, row.content.title, row.content.text) == ("17", "No power", "Hold **reset**.\n\nStatus: solved")


def test_fault_k6_json_lines_without_ids(kb_project, open_base):
    lines = '{"question": "Why?", "answer": "So."}\n{"Question": "How?", "Answer": "Thus."}\n'
    _, found = indexed(kb_project, open_base, {"faq.jsonl": lines})
    assert {title: document.text for title, document in found.items()} == {"Why?": "So.", "How?": "Thus."}
    assert kb_project.kb("add", "--index=exports", "faq.jsonl").json["unchanged"] == 2


def test_articles_of_zendesk_and_intercom_but_no_drafts_and_no_settings(kb_project, open_base):
    article = {"body": "<p>Text</p>", "html_url": "https://example.com/hc/1", "draft": False, "user_segment_id": None}
    zendesk = [article | {"id": 1, "title": "Open"}, article | {"id": 2, "title": "Draft", "draft": True}]
    zendesk.append(article | {"id": 3, "title": "For agents", "user_segment_id": 7})
    translations = {"type": "article_translated_content", "fr": {"title": "Ouvert", "body": "<p>Texte</p>"}, "de": None}
    intercom = [
        {"id": "1", "title": "Live", "body": "<p>Yes</p>", "state": "published", "translated_content": translations}
    ]
    intercom.append({"id": "2", "title": "Unready", "body": "<p>No</p>", "state": "draft"})
    files = {"all/zendesk.json": {"articles": zendesk}, "all/intercom.json": {"type": "list", "data": intercom}}
    files["all/credentials.json"] = {"id": "a", "name": "Robot", "description": "Key: hunter2"}
    files = {name: json.dumps(value) for name, value in files.items()} | {"all/old.zip": zipped({"a.md": "Outdated"})}
    added, found = indexed(kb_project, open_base, files, "all")
    assert {title: document.text for title, document in found.items()} == {
        "Open": "Text",
        "Live": "Yes",
        "Ouvert": "Texte",
    }
    assert found["Open"].metadata["url"] == "https://example.com/hc/1"
    assert (len(added.json["unpublished"]), len(added.json["skipped"])) == (3, 2)


def test_a_ticket_loses_its_internal_notes_with_a_word():
    comments = [{"body": "It leaks.", "public": True}, {"body": "Offer 50% off.", "public": False}]
    ticket = json.dumps({"id": 1, "subject": "Leak", "description": "It leaks.", "comments": comments})
    first, _ = read_json_export(f"{ticket}\n{ticket}\n".encode())
    assert (first.content.text, first.content.omissions) == ("It leaks.", ("1 internal note",))


def test_notions_archive(kb_project, open_base):
    pages = {
        f"Wiki/Refunds {NOTION_ID}.md": "# Refunds\n\n30 days.",
        f"Wiki/Notes {NOTION_ID}.md": "No heading.",
        f"Wiki/Plans {NOTION_ID}.csv": "Name,Price\nPro,20\n",
        f"Wiki/Plans {NOTION_ID}_all.csv": "Name,Price\nPro,20\nMax,80\n",
        "Wiki/photo.png": b"",
        "Wiki/.env.md": "A secret.",
    }
    added, found = indexed(kb_project, open_base, {"Export.zip": zipped({"Export-Part-1.zip": zipped(pages)})})
    assert sorted(found) == ["Max", "Notes", "Pro", "Refunds"] and added.json["added"] == 4
    assert "1 file (.png)" in added.err
    _, found = indexed(kb_project, open_base, {"Export.zip": zipped(dict(list(pages.items())[:1]))})
    assert list(found) == ["Refunds"]


def test_confluences_xml_has_only_current_pages_that_all_may_view(kb_project, open_base):
    def entity(kind, number, **properties):
        inner = "".join(f'<property name="{name}">{value}</property>' for name, value in properties.items())
        return f'<object class="{kind}"><id name="id">{number}</id>{inner}</object>'

    macro = '<ac:structured-macro ac:name="code"><ac:parameter ac:name="language">sh</ac:parameter>'
    macro += "<ac:plain-text-body><![CDATA[a < b]] ></ac:plain-text-body></ac:structured-macro>"
    entities = [
        entity("Page", 1, title="Setup", contentStatus="current"),
        entity("BodyContent", 9, content="<id>1</id>", body=f"<![CDATA[<p>Run:</p>{macro}]]>"),
        entity("Page", 2, title="Old setup", originalVersion="<id>1</id>"),
        entity("Page", 3, title="Binned", contentStatus="deleted"),
        entity("Page", 4, title="Salaries"),
        entity("Page", 5, title="Bonuses", parent="<id>4</id>"),
        entity("ContentPermissionSet", 8, type="View", owningContent="<id>4</id>"),
    ]
    archive = zipped({"entities.xml": f"<hibernate-generic>{''.join(entities)}</hibernate-generic>"})
    _, found = indexed(kb_project, open_base, {"space.zip": archive})
    assert {title: document.text for title, document in found.items()} == {"Setup": "Run:\n\n```\na < b\n```"}


def test_fault_k6_tabs_in_an_api_description(project):
    info = "  description: |-\n    \tOne\n\t\n    Two\n  title: A\tB\n  version: '1'\n"
    project.write({"api.yaml": f"openapi: 3.0.0\ninfo:\n{info}paths: {{/a: {{get: {{responses: {{}}}}}}}}\n"})
    assert project.pawl("sdk", "diff", "api.yaml", "api.yaml").code == 0


def test_an_export_that_was_cut_off_is_refused():
    with pytest.raises(UnreadableInput, match="not valid JSON"):
        read_json_export(b'{"articles": [{"title": "Draft", "draft": true, "body": "Not')


def test_an_export_that_lost_its_last_article_leaves_nothing_in_the_index(kb_project, open_base):
    articles = [
        {"id": 1, "title": "Old", "body": "<p>Text</p>"},
        {"id": 2, "title": "New", "body": "A", "state": "Draft"},
    ]
    _, found = indexed(kb_project, open_base, {"all/a.json": json.dumps({"articles": articles})}, "all")
    assert list(found) == ["Old"]
    assert indexed(kb_project, open_base, {"all/a.json": '{"articles": []}'}, "all")[1] == {}


def test_the_drafts_folder_of_a_zipped_site_is_left_out(kb_project, open_base):
    site = zipped({"site/_drafts/a.md": "# Soon\n\nText", "site/b.md": "# Live\n\nText"})
    assert list(indexed(kb_project, open_base, {"site.zip": site})[1]) == ["Live"]


@pytest.mark.parametrize(
    ("column", "public", "hidden"),
    [("status", "live", "draft"), ("State", "published", "Archived"), ("User segment ID", "", "7")],
)
def test_a_row_is_left_out_for_the_same_marks_as_a_record_of_json(column, public, hidden):
    rows = read_table(f"title,body,{column}\nA,Text,{public}\nB,Text,{hidden}\n".encode())
    articles = [{"title": "A", "body": "Text", column: value} for value in (public, hidden)]
    for records in (rows, read_json_export(json.dumps(articles).encode())):
        assert [is_marked_as_draft(record.content.metadata) for record in records] == [False, True]


@pytest.mark.slow
def test_a_row_that_becomes_a_draft_leaves_the_index(kb_project, open_base):
    table = "id,title,body,status\n1,Open,Text,live\n2,Soon,Text,{}\n"
    assert set(indexed(kb_project, open_base, {"faq.csv": table.format("live")})[1]) == {"Open", "Soon"}
    assert set(indexed(kb_project, open_base, {"faq.csv": table.format("draft")})[1]) == {"Open"}
