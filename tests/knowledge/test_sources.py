"""What of a folder is indexed, and how its documents are known again."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from pawlwork.knowledge.ingest.readers.drafts import PublishingRules
from pawlwork.knowledge.ingest.readers.formats import READERS

PAGES = {"docs/a.md": "Ant one.", "docs/b.md": "Ant two.", "docs/c.md": "Ant three."}


def ids(kb_project, *flags, cwd=None):
    return [row["id"] for row in kb_project.pawl("kb", "list", *flags, cwd=cwd).json]


@pytest.mark.slow
def test_fault_l4_what_git_ignores_is_left_out_of_a_folder(kb_project, tmp_path):
    secrets = ["config/secrets.yml", "docs/deep/local.md", "docs/mine.md", "docs/x.private.md", "inner/key.yml"]
    kb_project.commit({"docs/a.md": "Ant", "docs/tracked.private.md": "Ant"})
    kb_project.write(dict.fromkeys(secrets, "key: hunter2") | {"inner/b.md": "Ant"})
    assert kb_project.kb("add", ".").json["added"] == 8
    kb_project.git("init", "-q", "inner")
    kb_project.write(
        {".gitignore": "secrets.yml\n", "docs/deep/.gitignore": "local.md\n", "inner/.gitignore": "key.yml\n"}
    )
    kb_project.write({".git/info/exclude": "mine.md\n", tmp_path / "user/.config/git/ignore": "*.private.md\n"})
    (kb_project.root / "docs/link.yml").symlink_to("../config/secrets.yml")

    added = kb_project.start("kb", "add", ".").wait()
    assert "5 removed" in added.out and f"Left out, as ignored by git: {', '.join(secrets[:1])}" in added.out
    assert kb_project.search_ids("hunter2") == [] and len(ids(kb_project)) == 3
    assert kb_project.kb("add", "config").json["ignored"] == [str(kb_project.root / "config/secrets.yml")]
    kb_project.write({"pawl.toml": '[kb]\nsources = ["config", "docs"]\n'})
    assert kb_project.kb("sync").code == 0 and kb_project.search_ids("hunter2") == []


@pytest.mark.slow
def test_what_is_named_explicitly_is_indexed_and_stays(kb_project):
    kb_project.write(
        {".gitignore": "build\nnotes.md\n", "build/site/a.md": "Ant", "notes.md": "Ant", "_drafts/b.md": "Ant"}
    )
    kb_project.kb("add", "build/site", "notes.md", "_drafts")
    assert kb_project.kb("add", ".").json["removed"] == 0 and len(kb_project.search_ids("ant")) == 3


@pytest.mark.slow
def test_a_gitignore_counts_outside_a_checkout(kb_project):
    kb_project.write({".gitignore": "secrets.yml\n", "config/secrets.yml": "key: ant", "a.md": "Ant"})
    shutil.rmtree(kb_project.root / ".git")
    assert kb_project.kb("add", ".").code == 0 and kb_project.search_ids("ant") == ["project/a.md"]


@pytest.mark.slow
def test_fault_l6_drafts_and_comments_are_not_indexed(kb_project):
    kb_project.write({"docs/a.md": "Ant. <!-- Staff code: hunter2 -->", "docs/b.md": "Bee hunter2"})
    kb_project.write({"faq.jsonl": '{"id": "x", "body": "hunter2"}'})
    kb_project.kb("add", "docs", "faq.jsonl")
    kb_project.write({"docs/b.md": "---\ndraft: true\n---\nBee hunter2"})
    kb_project.write({"faq.jsonl": '{"id": "x", "body": "hunter2", "draft": true}'})
    added = kb_project.start("kb", "add", "docs", "faq.jsonl").wait()
    assert added.code == 0 and "Left out, as not published: docs/b.md, faq.jsonl:1." in added.out
    assert kb_project.search_ids("hunter2") == [] and kb_project.search_ids("ant") == ["docs/a.md"]


@pytest.mark.parametrize(
    ("front", "is_draft"),
    [
        ("---\ndraft: true\n---", True),
        ("---\r\nDraft: 'True'\r\n---", True),
        ("\ufeff---\ndraft: yes # soon\n---", True),
        ("+++\ndraft = true\n+++", True),
        ('{\n  "draft": true\n}', True),
        ("---\npublished: false\n---", True),
        ("---\nunlisted: true\n---", True),
        ("---\npublishDate: 2999-01-01\n---", True),
        ("+++\nexpiryDate = 2001-01-01T00:00:00Z\n+++", True),
        ("---\nbuild:\n  render: never\n---", True),
        ("---\ntitle: Not: valid\ndraft: true\n---", True),
        ("---\ndraft: false\npublished: 2020-01-01\n---", False),
        ("---\ndate: 2999-01-01\n---", False),
        ("# Drafts\n\n```\n---\ndraft: true\n---\n```", False),
    ],
)
def test_a_draft_as_site_generators_spell_it(front, is_draft):
    assert PublishingRules().is_draft(f"{front}\nText.".encode(), "/nowhere/a.md") == is_draft


@pytest.mark.parametrize(
    ("settings", "left_out", "kept"),
    [
        ({}, "_drafts/a.md", "docs/_index.md"),
        ({"mkdocs.yml": "x: !!python/name:a.b\ndraft_docs: |\n  wip/  # Soon\n"}, "docs/wip/a.md", "wip/a.md"),
        ({"mkdocs.yml": "docs_dir: p\nexclude_docs: |\n  *.md\n  !b.md\n"}, "p/a.md", "p/b.md"),
        ({"docs/blog/.meta.yml": "draft: true"}, "docs/blog/a.md", "docs/a.md"),
        ({"_config.yml": "exclude: [internal]"}, "internal/a.md", "_posts/a.md"),
        ({"_config.yml": "collections:\n  guides: {output: true}"}, "_notes/a.md", "_guides/a.md"),
        ({"docusaurus.config.ts": "export default {}"}, "docs/_notes/a.mdx", "src/__init__.py"),
        ({"astro.config.mjs": "export default {}"}, "src/pages/_a.md", "src/pages/a.md"),
        ({"content/new/_index.md": "---\ncascade:\n  draft: true\n---\n"}, "content/new/a.md", "content/a.md"),
    ],
)
def test_a_sites_settings_leave_pages_out(tmp_path, settings, left_out, kept):
    for name, text in settings.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert [PublishingRules().leaves_out(tmp_path / name, tmp_path) for name in (left_out, kept)] == [True, False]


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (".md", "Shown <!-- hidden --> `<!-- shown -->`"),
        (".md", "<!--\nhidden\n\n```\nhidden\n```\n-->\nShown\n\n```html\n<!-- shown -->\n```"),
        (".md", "Shown <!-- hidden `tick --> and ` <!-- hidden --> shown"),
        (".md", "Shown:\n\n    <!-- shown -->\n\n<!-- hidden"),
        (".md", "- Shown\n\n    <!-- hidden -->\n\n  ```\n  <!-- shown -->\n  ```"),
        (".md", "!!! note\n\n    Shown <!-- hidden -->\n\n    ```\n    <!-- shown -->\n    ```"),
        (".md", "Shown\n\n[//]: # (hidden)\n{% comment %}\nhidden\n{% endcomment %}shown"),
        (".md", "Shown <div hidden><div>hidden</div>hidden</div> <b style='display: none'>hidden</b> shown"),
        (".md", "Shown: a <script> tag, and \\<!-- shown -->"),
        (".mdx", "Shown {/* hidden\n\nhidden */}\n<Tab>\n```js\n{/* shown */}\n```\n</Tab>"),
        (".html", '<p>Shown<!-- hidden --><p style="DISPLAY:none">hidden<p hidden>hidden<pre>&lt;!-- shown --></pre>'),
        (".html", '<p>Shown</p><div role="tabpanel" style="display:none">shown</div>'),
        (".rst", "Shown\n\n.. hidden\n   hidden\n\n.. note:: shown\n"),
        (".adoc", "Shown\n// hidden\n////\nhidden\n////\n----\n// shown\n----\n"),
    ],
)
def test_comments_and_hidden_elements_go_and_code_stays(suffix, source):
    text = READERS[suffix](source.encode(), "").text
    assert "hidden" not in text and text.lower().count("shown") == source.lower().count("shown")


@pytest.mark.slow
@pytest.mark.parametrize("index", [[], ["--index=team"]], ids=["own", "named"])
@pytest.mark.parametrize("is_a_checkout", [True, False])
def test_fault_d11_a_page_deleted_after_a_move_goes(kb_project, tmp_path, index, is_a_checkout):
    kb_project.commit(PAGES)
    if not is_a_checkout:
        shutil.rmtree(kb_project.root / ".git")
    kb_project.kb("add", "docs", *index)
    kb_project.root = kb_project.root.rename(tmp_path / "moved")
    (kb_project.root / "docs/b.md").unlink()
    kb_project.write({"docs/c.md": "Another text."})
    report = kb_project.kb("add", "docs", *index).json
    assert [report[name] for name in ("added", "updated", "unchanged", "removed", "embedded")] == [0, 1, 1, 1, 1]
    assert kb_project.kb("list", *index).json == [
        {"id": name, "origin": str(kb_project.root / name)} for name in ("docs/a.md", "docs/c.md")
    ]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["worktree", "clone", "clone of the remote"])
def test_a_second_checkout_updates_the_same_documents(kb_project, base, tmp_path, kind):
    kb_project.commit(PAGES)
    other = tmp_path / "other"
    kb_project.git(*(["worktree", "add", "-q"] if kind == "worktree" else ["clone", "-q", "."]), other)
    if kind == "clone of the remote":
        kb_project.git("remote", "add", "origin", "git@forge.example:team/app.git")
        kb_project.git("-C", other, "remote", "set-url", "origin", "https://me:token@forge.example/team/app")
    kb_project.kb("add", "docs")
    (other / "docs/b.md").unlink()
    kb_project.write({other / "docs/a.md": "New.", other / "docs/c.md": "Newer."})
    assert kb_project.kb("add", "docs", cwd=other).json["removed"] == 1
    assert ids(kb_project) == ["docs/a.md", "docs/c.md"] and "token" not in json.dumps(base.store.stamps())


@pytest.mark.slow
@pytest.mark.parametrize("place", ["beside", "gone", "same path"])
@pytest.mark.parametrize("are_checkouts", [True, False])
def test_two_projects_docs_in_one_index_never_delete_each_other(kb_project, tmp_path, place, are_checkouts):
    def make(root: Path, pages):
        kb_project.write({root / name: text for name, text in pages.items()})
        if are_checkouts or place == "same path":
            subprocess.run(["git", "init", "-q", root], check=True)
        assert kb_project.kb("add", "docs", "--index=team", cwd=root).json["removed"] == 0

    make(tmp_path / "one", PAGES)
    if place != "beside":
        (tmp_path / "one").rename(tmp_path / "away")
    second = tmp_path / ("one" if place == "same path" else "two")
    make(second, {"docs/a.md": "Bee one.", "docs/d.md": "Bee four."})
    assert kb_project.kb("add", "docs", "--index=team", cwd=second).json["unchanged"] == 2
    assert [len(kb_project.search_ids(word, "--index=team")) for word in ("ant", "bee")] == [3, 2]
