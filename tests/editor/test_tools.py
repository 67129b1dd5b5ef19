"""The file tools, on a real worktree."""

import json
import os
import re

import pytest

from pawlwork.editor.edit_tools import make_edit_tools
from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.python_manifest import add_requirements
from pawlwork.editor.read_tools import make_read_tools
from pawlwork.editor.safety import find_danger
from pawlwork.editor.text_mode.relevance import choose_relevant_files
from pawlwork.errors import ToolError
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.tree import Tree


@pytest.fixture
def files(project, tmp_path):
    project.commit({"docs/a.txt": "inside\r\nb\r\n", "run.sh": "#!/bin/sh\n", ".gitignore": "*.log\n"})
    tree = Tree(Repository.find(project.root), tmp_path / "tree", tmp_path / "private")
    tree.reset("HEAD")
    return WorktreeFiles(tree)


@pytest.fixture
def use(files):
    tools = {tool.name: tool for tool in [*make_read_tools(files), *make_edit_tools(files, None, safe=True)]}
    return lambda name, **arguments: tools[name].use(tools[name].parse(json.dumps(arguments)))


@pytest.mark.parametrize(
    "path", ["../user/a.txt", "{outside}/a.txt", "link/a.txt", "docs/a.txt", ".git", ".GIT/x", "a/.git/config"]
)
async def test_t4_file_tools_stay_in_the_worktree(files, use, tmp_path, path):
    (outside := tmp_path / "user" / "a.txt").write_text("outside")
    (files.tree.path / "link").symlink_to(outside.parent)
    (files.tree.path / "docs").rename(files.tree.path / "moved")
    (files.tree.path / "docs").symlink_to(outside.parent)
    path = path.format(outside=outside.parent)
    for name in ("read_file", "write_file", "edit_file", "grep", "list_files"):
        with pytest.raises(ToolError, match="Refused"):
            await use(name, path=path, content="x", old="outside", new="x", pattern="outside")
    assert await use("grep", pattern="outside") == "No matches."
    assert outside.read_text() == "outside"


@pytest.mark.parametrize("path", ["docs", "pipe", "loop", "binary", "missing", "a\0b", "x" * 5000])
async def test_what_cannot_be_read_is_an_answer_and_no_crash(files, use, path):
    os.mkfifo(files.tree.path / "pipe")
    (files.tree.path / "loop").symlink_to("loop")
    (files.tree.path / "binary").write_bytes(bytes(range(256)))
    with pytest.raises(ToolError):
        await use("read_file", path=path)


async def test_rewriting_a_file_keeps_its_line_ends_and_mode(files, use):
    await use("write_file", path="docs/a.txt", content="x\ny\n")
    await use("write_file", path=str(files.tree.path / "run.sh"), content="#!/bin/sh\ntrue\n")
    assert (files.tree.path / "docs/a.txt").read_bytes() == b"x\r\ny\r\n"
    assert os.access(files.tree.path / "run.sh", os.X_OK)


async def test_reading_tools_page_and_skip_ignored_files(use):
    await use("write_file", path="new/long.txt", content="".join(f"row {n}\n" for n in range(1, 5001)))
    await use("write_file", path="noise.log", content="row 17")
    assert (
        await use("read_file", path="new/long.txt", offset=7, limit=1)
        == "7\trow 7\n[5000 lines in all; go on with offset=8]"
    )
    assert await use("grep", pattern="row 17$") == "new/long.txt:17:row 17"
    assert (await use("grep", pattern="row")).endswith("narrow the search]")
    assert await use("list_files", path="new") == "new/long.txt" and "noise" not in await use("list_files")
    with pytest.raises(ToolError):
        await use("grep", pattern="(")


def test_a_text_mode_model_is_shown_the_source_behind_a_failing_test(files):
    for name in "abcde":
        files.write(f"pkg/{name}_module.py", "")
    files.write("tests/test_it.py", "from pkg.c_module import f\n")
    assert list(choose_relevant_files(files, "Make the tests pass", [], ["tests/test_it.py"], 1000)) == [
        "pkg/c_module.py"
    ]
    assert list(choose_relevant_files(files, "Fix calc.py.", [], ["tests/test_it.py"], 1000)) == ["calc.py"]


@pytest.mark.parametrize(
    "command",
    ["rm -rf /", "ls; /bin/rm -fr ~", "rm -r -f .", "bash -c 'git reset --hard'", "git -C . push -f", "X=1 sudo ls"],
)
def test_destructive_commands_are_named(command):
    assert find_danger(command)


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf build ./dist",
        "rm -rf /tmp/x",
        "grep 'rm -rf /' a",
        "cat > a <<E\nsudo ls\nE",
        "git diff .",
        "echo 'open",
    ],
)
def test_ordinary_commands_are_not(command):
    assert find_danger(command) is None


async def test_grep_takes_globs_case_and_context(files, use):
    files.write("src/a.ts", "one\nNeedle\nthree\n")
    files.write("src/deep/b.js", "needle\n")
    files.write("c.py", "needle\n")
    assert await use("grep", pattern="needle", glob="*.{ts,js}") == "src/deep/b.js:1:needle"
    found = await use("grep", pattern="needle", path="src", glob="*.ts", ignore_case=True, context=1)
    assert found.splitlines() == ["src/a.ts-1-one", "src/a.ts:2:Needle", "src/a.ts-3-three"]


async def test_several_edits_are_made_together_or_not_at_all(files, use):
    files.write("a.py", "x = 1\r\ny = x + x\r\n")
    rename = {"old": "x", "new": "n", "replace_all": True}
    with pytest.raises(ToolError, match="Nothing was changed, because edit 2"):
        await use("multi_edit", path="a.py", edits=[rename, {"old": "x = 1", "new": "z"}])
    assert "in 4 places" in await use("multi_edit", path="a.py", edits=[rename, {"old": "n = 1", "new": "n = 2"}])
    assert "in 3 places" in await use("edit_file", path="a.py", old="n", new="m", replace_all=True)
    assert files.read("a.py").text == "m = 2\r\ny = m + m\r\n"


async def test_the_map_has_the_most_imported_files_and_what_they_define(files, use):
    files.write("lib/core.py", "class Engine:\n    pass\n\n\ndef start():\n    pass\n")
    for number in range(2000):
        files.write(f"app/m{number}.py", f"from lib.core import Engine\n\n\ndef handle_{number}():\n    pass\n")
    text = await use("repository_map")
    assert len(text) < 16_000 and re.search(r"core\.py.*Engine, start", text)


@pytest.mark.parametrize("comment", ["# We don't need it", "ls  # We don't need it"])
def test_an_apostrophe_in_a_comment_hides_no_command(comment):
    assert find_danger(f"{comment}\ngit reset --hard")


@pytest.mark.parametrize(("asked", "kept"), [("Requests", "requests[socks]>=2,<3"), ("requests>=2.5", "requests>=2.5")])
def test_installing_a_declared_package_by_its_name_keeps_its_constraint(files, asked, kept):
    files.write("requirements.txt", "requests[socks]>=2,<3\n")
    installed = files.tree.path / ".venv/lib/python3.11/site-packages/requests-2.31.0.dist-info"
    installed.mkdir(parents=True)
    add_requirements(files, files.tree.repository.head_files(), [asked], dev=False)
    assert files.text_or_none("requirements.txt") == f"{kept}\n"
