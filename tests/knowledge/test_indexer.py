"""`pawl kb add` and `sync`."""

import json
import signal
import threading
from contextlib import closing

import pytest

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.knowledge.ingest.indexer import Indexer
from pawlwork.workflows.knowledge.gitignore import ignored_by_git

from helpers.documents import Website, docx, pdf
from helpers.project import eventually
from helpers.scripted import Say

PAGE = "# 退款政策\r\n\r\n购买之后三十天内可以申请退款，我们会把款项按原来的支付方式退回到您的账户。\r\n"  # noqa: RUF001


def counts(result):
    return [result.json[name] for name in ("added", "updated", "unchanged", "removed", "embedded")]


def test_k2_a_folder_added_again_is_updated_under_an_open_reader(kb_project, base):
    kb_project.write({"docs/a.md": "Alpha.", "docs/b.md": "# B\nBravo.", "docs/c.md": "## One\nTea.\n## Two\nRum."})
    kb_project.write({"other/docs/c.md": "Charlie."})
    assert counts(kb_project.kb("add", "docs", "other/docs")) == [4, 0, 0, 0, 5] and base.search(
        "alpha", mode="keyword"
    )
    (kb_project.root / "docs/a.md").unlink()
    (kb_project.root / "docs/b.md").rename(kb_project.root / "docs/moved.md")
    kb_project.write({"docs/c.md": "## One\nTea.\n## Two\nGin."})

    assert counts(kb_project.kb("add", "docs")) == [1, 1, 0, 2, 1]
    for mode in ("hybrid", "semantic"):
        found = sorted(hit.document.id for hit in base.search("alpha bravo", mode=mode))
        assert found == ["docs/c.md", "docs/moved.md", "other/docs/c.md"]
    assert counts(kb_project.kb("add", "docs")) == [0, 0, 2, 0, 0]


def test_k7_a_page_is_found_however_it_was_saved_and_a_corrupt_file_is_named(kb_project, base):
    encodings = ["gbk", "utf-16", "utf-8", "utf-8-sig"]
    kb_project.write(
        {f"docs/{name}.md": PAGE.encode(name) for name in encodings} | {"docs/bad.pdf": b"%PDF-1.4 \x00\xff"}
    )
    added = kb_project.kb("add", "docs")
    assert added.code == 1 and "docs/bad.pdf is damaged" in added.err
    hits = base.search("退款", mode="keyword")
    assert sorted(hit.document.id for hit in hits) == sorted(f"docs/{name}.md" for name in encodings)
    assert {(hit.document.title, hit.document.text) for hit in hits} == {("退款政策", PAGE.replace("\r", ""))}


def test_k9_a_kill_leaves_each_document_old_or_new_and_adding_goes_on(kb_project, base, embedder):
    def write(age):
        pages = {f"docs/{n:02}.md": "".join(f"## Part\n{age} {n} {part}\n" for part in range(30)) for n in range(20)}
        kb_project.write(pages)
        return pages

    old, reached, killed = write("old"), threading.Event(), threading.Event()
    kb_project.kb("add", "docs")
    new = write("new")

    def hold(texts):
        if "new 12 " in str(texts):
            reached.set()
            killed.wait(60)

    embedder.on_request = hold
    adding = kb_project.start("kb", "add", "docs")
    assert reached.wait(60) and adding.kill()
    killed.set()
    is_new = [{old[name]: False, new[name]: True}[base.get(name).text] for name in new]
    assert 0 < (done := sum(is_new)) < 20 and len(base.search("new", 20, mode="keyword")) == done
    assert counts(kb_project.kb("add", "docs")) == [0, 20 - done, done, 0, (20 - done) * 30]
    assert base.search("old", mode="keyword") == []


def test_each_kind_of_file_gives_its_title_text_and_metadata(kb_project):
    files = {
        "a.md": "---\ntitle: Front\ntags: [x, y]\nupdated: 2026-01-02\n---\nAardvark.",
        "b.txt": "Badger.",
        "c.html": "<title>T</title><nav>Menu</nav><h1>Page</h1><p>Cat<script>menu()</script></p>",
        "d.docx": docx("Word", "Dog.", ["cell", "mate"]),
        "e.pdf": pdf("Chapter", "Eel."),
        "f.py": "def feedFerret():\n    pass\n",
        "g.csv": 'id;question;answer;plan\n7;Why?;"Goat;\nand kid";pro\n',
        "h.jsonl": '{"_id": "h1", "title": "Line", "text": "Hen.", "metadata": {"n": 1}}\n\n{"id": 2, "body": "Hen"}\n',
        "logo.png": b"\x89PNG",
        ".env": "KEY=Hen",
    }
    kb_project.write({f"docs/{name}": content for name, content in files.items()})
    added = kb_project.kb("add", "docs", "--meta", "team=a")
    assert (added.code, added.json["added"], len(added.json["skipped"])) == (0, 9, 1)
    hits = kb_project.kb(
        "search", "--mode=keyword", "--where=team=a", "aardvark badger cat dog eel ferret goat hen"
    ).json
    assert {hit["id"]: (hit["title"], hit["section"], hit["metadata"].keys() - {"team"}) for hit in hits} == {
        "docs/a.md": ("Front", "", {"tags", "updated"}),
        "docs/b.txt": ("b", "", set()),
        "docs/c.html": ("Page", "", set()),
        "docs/d.docx": ("Word", "", set()),
        "docs/e.pdf": ("e", "Chapter", set()),
        "docs/f.py": ("docs/f.py", "", set()),
        "docs/g.csv#7": ("Why?", "", {"plan"}),
        "h1": ("Line", "", {"n"}),
        "2": ("h", "", set()),
    }
    assert (
        kb_project.search_ids("menu") == [] and "| cell | mate |" in kb_project.kb("show", "docs/d.docx").json["text"]
    )
    assert kb_project.kb("remove", "h1", "nobody").json == {"removed": ["h1"], "missing": ["nobody"]}


def test_a_star_removes_all_ids_that_start_alike(kb_project):
    kb_project.write({"docs/a.md": "Ant", "docs/old/b.md": "Ant", "docs/old/c.md": "Ant"})
    kb_project.kb("add", "docs")
    removed = kb_project.kb("remove", "docs/old/*", "docs/old/b.md", "docs", "x/*").json
    assert removed == {"removed": ["docs/old/b.md", "docs/old/c.md"], "missing": ["docs", "x/*"]}
    assert kb_project.search_ids("ant") == ["docs/a.md"]


def test_a_tilde_that_is_no_one_s_home_is_part_of_a_name(kb_project):
    kb_project.write({"~notes.md": "Ant"})
    assert kb_project.kb("add", "~notes.md", "--store=~indexes").json["added"] == 1


def test_a_link_that_is_skipped_is_reported_and_leaves_no_old_text(kb_project):
    kb_project.write({"docs/part/a.md": "Ant"})
    kb_project.kb("add", "docs")
    (kb_project.root / "docs/part").rename(kb_project.root / "outside")
    (kb_project.root / "docs/part").symlink_to(kb_project.root / "outside")
    assert len(kb_project.kb("add", "docs").json["skipped"]) == 1 and kb_project.search_ids("ant") == []


def test_a_bad_line_is_named_and_removes_nothing(kb_project):
    kb_project.write({"docs/a.jsonl": '{"id": "a", "text": "Ant"}\n{"id": "b", "text": "Bee"}\n'})
    kb_project.kb("add", "docs")
    kb_project.write({"docs/a.jsonl": '{"id": "a", "text": "Asp"}\n{"id": "b", "te'})
    assert "a.jsonl:2 is not JSON" in kb_project.kb("add", "docs").err and sorted(kb_project.search_ids("asp bee")) == [
        "a",
        "b",
    ]


def test_sources_that_overlap_give_each_document_once_and_settle(kb_project):
    sources = '[kb]\nsources = [{path = "docs", exclude = ["blog"]}, "docs/blog", "docs/faq.csv"]\n'
    kb_project.write({"pawl.toml": sources, "docs/blog/a.md": "Ant", "docs/faq.csv": "id,text\n1,Bee\n"})
    assert [counts(kb_project.kb("sync")) for _ in range(2)] == [[2, 0, 0, 0, 2], [0, 0, 2, 0, 0]]


def test_a_site_is_read_by_its_sitemap_and_never_leads_to_another_host(kb_project):
    with closing(Website()) as site, closing(Website()) as other:
        site.pages = {
            "/": "Home",
            "/robots.txt": f"Sitemap: {site.url}/maps.xml",
            "/maps.xml": site.sitemap("sitemapindex", "/map.xml"),
            "/map.xml": site.sitemap("urlset", "/a", "/b", "/c", "/away", f"{other.url}/x"),
            "/away": (302, {"Location": f"{other.url}/y"}),
        } | {f"/{name}": f"<h1>{name}</h1>Pump" for name in "abc"}
        assert "/away leads to another host" in kb_project.kb("add", site.url).err and other.asked == []
        assert kb_project.kb("show", f"{site.url}/a").json["metadata"] == {"url": f"{site.url}/a"}

        site.pages |= {"/map.xml": site.sitemap("urlset", "/a", "/b"), "/b": (500, {})}
        assert counts(kb_project.kb("add", site.url)) == [0, 0, 1, 1, 0]  # A page that fails is kept.
        site.pages["/map.xml"] = (500, {})
        assert kb_project.kb("add", site.url).code == 1 and sorted(kb_project.search_ids("pump")) == [
            f"{site.url}/{n}" for n in "ab"
        ]


def test_a_busy_site_is_asked_three_times_and_a_broken_one_once(kb_project):
    with closing(Website()) as site:
        site.pages = {"/busy": (503, {"Retry-After": "0"}), "/broken": (500, {})}
        errors = kb_project.kb("add", f"{site.url}/busy", f"{site.url}/broken").err
    assert "/busy cannot be fetched (status 503)" in errors and "/broken cannot be fetched (status 500)" in errors
    assert site.asked == ["/busy", "/busy", "/busy", "/broken"]


@pytest.mark.slow
def test_a_sites_flaws_cost_none_of_its_pages(kb_project):
    with closing(Website()) as site:
        site.pages = {
            "/": "Home",
            "/robots.txt": (403, {}),
            "/sitemap.xml": site.sitemap("urlset", "/a", "/b", "https://[your-site]/c"),
            "/a": '<link rel="canonical" href="https://[your-site]/a">Pump',
            "/b": "Pump",
        }
        assert kb_project.kb("add", site.url).json["added"] == 2
        site.pages["/b"] = "<title>App</title><script>draw()</script>"
        assert "/b has no text without JavaScript" in kb_project.kb("add", site.url).err
        del site.pages["/sitemap.xml"]
        assert kb_project.kb("add", site.url).json["removed"] == 0 and len(kb_project.search_ids("pump")) == 2


@pytest.mark.slow
def test_sync_scans_the_listed_sources_again_and_again(kb_project):
    sources = '[kb]\nsources = [{path = "docs", meta = {kind = "faq"}, exclude = ["drafts"]}]\n'
    kb_project.write({"pawl.toml": sources, "docs/a.md": "Ant", "docs/drafts/b.md": "Ant"})
    syncing = kb_project.start("kb", "sync", "--every=0.05s", cwd=kb_project.root / "docs")
    eventually(lambda: "1 unchanged" in syncing.err)
    kb_project.write({"docs/c.md": "Ant"})
    eventually(lambda: "2 unchanged" in syncing.err)
    assert syncing.kill(signal.SIGTERM).code == 0
    assert sorted(kb_project.search_ids("ant", "--where=kind=faq")) == ["docs/a.md", "docs/c.md"]


def test_a_model_cleans_and_describes_each_new_document_and_the_original_is_kept(kb_project, model):
    settings = '[kb]\nsources = ["docs"]\nenrich = true\nschema = {product = ["mini", "pro"], topic = "one word"}\n'
    kb_project.write({"pawl.toml": settings, "docs/a.md": (original := "Accept cookies\nThe Pro pump hums at 32 dB.")})
    model.editor = Say("I would rather not.")
    assert "is indexed as it is" in kb_project.kb("sync", *model.flags).err and kb_project.search_ids("cookies")

    notes = {"drop": [[1, 1]], "summary": "Noise.", "metadata": {"product": "max", "topic": "noise", "admin": True}}
    model.editor = Say(f"```json\n{json.dumps(notes)}\n```")
    assert [kb_project.kb("sync", *model.flags).json["updated"] for _ in range(2)] == [1, 0] and len(
        model.requests
    ) == 2
    stored = kb_project.kb("show", "docs/a.md").json
    assert (stored["text"], stored["original"]) == ("The Pro pump hums at 32 dB.", original)
    assert stored["metadata"] == {"summary": "Noise.", "topic": "noise"}
    kb_project.write({"pawl.toml": f"max_cost = 1\n{settings}"})
    assert "no known price" in kb_project.kb("sync", *model.flags).err


def test_what_git_ignores_leaves_the_index_unless_it_is_named(kb_project, open_base):
    def add(path):
        return Indexer(base, ignored_in=ignored_by_git).add_all([SourceSetting(path=str(kb_project.root / path))])

    base, kept = open_base(), ["docs/api/build/a.md", "docs/tracked.gen.md"]
    kb_project.commit(dict.fromkeys(kept, "Kept.")).write(
        {"docs/build/deep/er/b.md": "Built.", "docs/c.gen.md": "Made."}
    )
    assert add("docs").added == 4
    kb_project.write({".gitignore": "/docs/build\n*.gen.md\n"})

    report = add("docs")
    assert report.skipped == [str(kb_project.root / "docs" / name) for name in ("build", "c.gen.md")]
    assert sorted(base.store.stamps()) == kept
    assert [add(path).added for path in ("docs/build/deep/er", "docs/c.gen.md")] == [1, 1]
