"""Trees and snapshots under git's settings, flags, submodules and gc."""

import os
import shutil
import subprocess
import sys

import pytest

from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import snapshot_checkout
from pawlwork.workspace.trees.tree import Tree
from pawlwork.workspace.trees.worktree import Worktree

from helpers.git_features import stored
from helpers.project import BUGGY, FIXED


def tree_of_head(project):
    repository = Repository.find(project.root)
    tree = Tree(repository, project.root.with_name("tree"), project.root.with_name("private"))
    tree.reset(repository.head())
    return tree, repository.head()


def snapshot_of_checkout(project):
    repository = Repository.find(project.root)
    return snapshot_checkout(repository, repository.head(), ())


def contents(folder):
    return {
        str(path.relative_to(folder)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


@pytest.fixture
def with_library(project, new_project):
    project.git("submodule", "add", str(new_project("library").commit({"data": "42"}).root), "lib")
    return project.commit({})


def test_a_reset_is_exact_whatever_the_user_has_set(with_library):
    project = with_library.commit({"src/a.txt": "a\n"})
    lax = {"core.trustctime": "false", "core.checkStat": "minimal", "core.ignoreStat": "true", "core.fileMode": "false"}
    for name, value in lax.items():
        project.git("config", "--global", name, value)
    project.git("config", "core.fileMode", "false")
    tree, head = tree_of_head(project)
    clean = contents(tree.path)
    for name in ("calc.py", "lib/data"):
        file, before = tree.path / name, (tree.path / name).stat()
        file.write_text("x" * before.st_size)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    (tree.path / "check.py").chmod(0o755)
    for name in ("src/.git/left", "lib/.git/left", "lib/left"):
        (tree.path / name).parent.mkdir(exist_ok=True)
        (tree.path / name).write_text("x")
    (tree.path / "src/.gitattributes").write_text("* text eol=crlf\n")
    (tree.path / "src/a.txt").unlink()
    assert {"calc.py", "lib/data"} <= set(tree.modified_paths())
    tree.reset(head)
    assert contents(tree.path) == clean


def test_a_reset_replaces_a_link_that_stands_for_a_folder(project, tmp_path):
    tree, head = tree_of_head(project.commit({"src/a": "a"}))
    (tree.path / "src").rename(tmp_path / "moved")
    (tree.path / "src").symlink_to(tmp_path / "moved")
    tree.reset(head)
    assert not (tree.path / "src").is_symlink() and (tmp_path / "moved/a").exists() and (tree.path / "src/a").exists()


def test_a_submodule_that_the_checkout_lacks_is_emptied_and_work_in_it_is_refused(with_library):
    with_library.git("submodule", "deinit", "--all")
    tree, head = tree_of_head(with_library)
    (tree.path / "lib/data").write_text("made up")
    assert tree.snapshot(head).refused == ["lib is a submodule, so the edits in it (data) cannot be delivered"]
    assert tree.reset(head) == ["lib"] and not list((tree.path / "lib").iterdir())


def test_a_submodule_follows_its_commit_and_keeps_edits_until_then(with_library):
    tree, old = tree_of_head(with_library)
    (tree.path / "lib/new").write_text("work")
    (tree.path / "lib/data").write_text("work")
    tree.check_out(old)
    assert "(data, new)" in tree.snapshot(old).refused[0]
    with_library.write({"lib/data": "43"})
    with_library.git("-C", "lib", "commit", "-qam", "Change")
    new = with_library.commit({}).git("rev-parse", "HEAD").strip()
    tree.check_out(new)
    assert (tree.path / "lib/data").read_text() == "43"


@pytest.mark.parametrize("is_committed", [False, True])
def test_the_working_tree_has_a_submodule_as_it_is(with_library, is_committed):
    tree, head = tree_of_head(with_library)
    assert snapshot_of_checkout(with_library).tree == tree.repository.tree_of(head)
    with_library.write({"lib/data": "43"})
    if is_committed:
        with_library.git("-C", "lib", "commit", "-qam", "Change")
    snapshot = snapshot_of_checkout(with_library)
    tree.reset(snapshot.tree)
    assert not snapshot.refused and (tree.path / "lib/data").read_text() == "43"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_the_working_tree_has_edits_that_git_is_told_to_overlook(project, flag):
    project.git("update-index", flag, "calc.py")
    project.write({"calc.py": FIXED})
    assert stored(project, f"{snapshot_of_checkout(project).tree}:calc.py").decode() == FIXED


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_what_a_sparse_checkout_lacks_is_not_deleted(project, index):
    project.commit({"in/a": "a", "out/b": "b"}).git("sparse-checkout", "set", "--cone", index, "in")
    project.write({"in/a": "edited"})
    tree, head = tree_of_head(project)
    assert (
        tree.repository.changed_paths(head, snapshot_of_checkout(project).tree) == ["in/a"]
        and (tree.path / "out/b").exists()
    )


def test_line_ends_encodings_and_ids_are_as_in_the_checkout(project):
    attributes = "*.bat text eol=crlf\n*.ps1 text working-tree-encoding=UTF-16LE eol=lf\n*.c ident\n"
    plain = project.commit({"a.bat": "a\n", "a.c": "$Id$\n"}).git("rev-parse", "HEAD").strip()
    project.commit({".gitattributes": attributes, "a.ps1": "é\n".encode("utf-16-le")})
    tree, head = tree_of_head(project)
    tree.reset(plain)
    assert (tree.path / "a.bat").read_bytes() == b"a\n"
    tree.reset(head)
    assert (tree.path / "a.bat").read_bytes() == b"a\r\n" and "$Id: " in (tree.path / "a.c").read_text()
    (tree.path / "a.ps1").write_bytes("è\n".encode("utf-16-le"))
    snapshot = tree.snapshot(head)
    assert tree.repository.changed_paths(head, snapshot.tree) == ["a.ps1"]
    assert stored(project, f"{snapshot.tree}:a.ps1") == "è\n".encode()


def test_a_tree_works_after_gc_has_pruned_what_its_index_names(project):
    tree, head = tree_of_head(project)
    for name in ("reset", "snapshot"):
        (tree.path / "new").write_text(name)
        os.utime(tree.path / "new", (1, 1))
        pruned = tree.snapshot(head).tree
        project.git("gc", "--quiet", "--prune=now")
        if name == "reset":
            tree.reset(head)
            assert (tree.path / "calc.py").read_text() == BUGGY and not (tree.path / "new").exists()
        else:
            assert tree.snapshot(head).tree == pruned and stored(project, f"{pruned}:new") == b"snapshot"


def test_what_is_in_use_outlasts_gc_and_no_ref_stays(project):
    repository = Repository.find(project.root)
    killed = "from pawlwork.workspace.git.repository import *\n"
    killed += "with Repository.find(Path()).protect_from_gc('HEAD'): os._exit(0)"
    subprocess.run([sys.executable, "-c", killed], cwd=project.root, check=True)
    assert project.git("for-each-ref", "refs/pawl")
    with repository.protect_from_gc():
        blob = repository.store_blob(b"in use", "100644")
        project.git("gc", "--quiet", "--prune=now")
        tree = repository.edit_tree(repository.head(), {"new": blob})
        project.git("gc", "--quiet", "--prune=now")
        assert stored(project, f"{tree}:new") == b"in use"
    assert not project.git("for-each-ref", "refs/pawl")


@pytest.mark.parametrize("fate", ["moved", "forgotten", "cloned again"])
def test_a_worktree_keeps_its_work_when_the_repository_moves(project, tmp_path, fate):
    base = project.git("rev-parse", "HEAD").strip()
    (tmp_path / "runs/one").mkdir(parents=True)
    worktree = Worktree(Repository.find(project.root), tmp_path / "runs/one", "pawl/one", base)
    worktree.ensure_exists(base, {})
    (worktree.path / "calc.py").write_text(FIXED)
    os.utime(worktree.path / "calc.py", (1, 1))
    tree = worktree.snapshot(base).tree
    if fate == "forgotten":
        shutil.rmtree(project.root / ".git/worktrees")
    elif fate == "moved":
        project.root = project.root.rename(tmp_path / "elsewhere")
    else:
        project.git("clone", "-q", project.root.as_uri(), str(tmp_path / "elsewhere"))
        shutil.rmtree(project.root)
        project.root = tmp_path / "elsewhere"
        project.git("worktree", "add", "-qb", "mine", str(tmp_path / "worktree"))

    repository = Repository.find(project.root)
    worktree = Worktree(repository, tmp_path / "runs/one", "pawl/one", base)
    worktree.ensure_exists(base, {})
    assert worktree.snapshot(base).tree == tree
    assert project.git("-C", str(worktree.path), "status", "--short", "--branch") == "## pawl/one\n M calc.py\n"
    worktree.deliver(repository.commit(tree, base, "Fix\n"), [])
    project.git("checkout", "-q", "pawl/one")
    worktree.remove()
    assert (project.root / "calc.py").read_text() == FIXED and "runs/one" not in project.git("worktree", "list")


@pytest.mark.real
def test_what_cannot_be_read_is_refused_by_name(project):
    project.commit({"old/a": "a"}).write({"new/a": "a", "file": "a"})
    for name in ("old", "new", "file"):
        (project.root / name).chmod(0)
    script = (
        "from pawlwork.workspace.trees.revisions import *; repository = Repository.find(Path());"
        "snapshot = snapshot_checkout(repository, repository.head(), ());"
        "print(sorted(snapshot.refused), repository.changed_paths('HEAD', snapshot.tree))"
    )
    unprivileged = ["bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL"]
    printed = subprocess.check_output([*unprivileged, sys.executable, "-c", script], cwd=project.root, text=True)
    for name in ("old", "new", "file"):
        (project.root / name).chmod(0o700)
    assert all(f"'{name} cannot be read'" in printed for name in ("old", "new", "file")) and printed.endswith(" []\n")
