"""What git reaches inside a sandbox: the base's history, and nothing else of the repository."""

import shutil

import pytest

from pawlwork.home import state_folder
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.host_view import build_host_view
from pawlwork.workspace.sandbox.selection import choose_sandbox
from pawlwork.workspace.shell import SandboxConfig, Shell
from pawlwork.workspace.trees.git_view import git_view_folder
from pawlwork.workspace.trees.worktree import Worktree

from helpers.git_features import with_git_crypt, with_lfs
from helpers.project import CHECK, FIXED, FIXING, Project

pytestmark = pytest.mark.slow

SECRET = "not-for-the-agent"
EVERY_OBJECT = "git cat-file --batch-all-objects --batch"
FINDS_NO_SECRET = f"{EVERY_OBJECT} > $TMPDIR/all && grep -qa 'a - b' $TMPDIR/all && ! grep -qa {SECRET} $TMPDIR/all"
GIT_WORKS = "git status -s && git diff HEAD && git log --oneline"


def hide_secrets_in(project):
    project.commit({".gitignore": ".env\n"}).write({".env": f"stashed {SECRET}"})
    project.git("stash", "--all")
    project.git("switch", "-qc", "other")
    project.commit({"draft": f"on a branch {SECRET}"}).git("tag", "-a", "draft", "-m", f"tagged {SECRET}")
    project.git("switch", "-q", "main")
    project.git("notes", "add", "-m", f"noted {SECRET}")
    project.write({"loose": f"unreachable {SECRET}"})
    project.git("tag", "of-a-blob", project.git("hash-object", "-w", "loose").strip())
    (project.root / "loose").unlink()


def clone(project, new_project, *options):
    copy = new_project("clone")
    shutil.rmtree(copy.root)
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", *options, project.root.as_uri(), str(copy.root))
    return copy


def passes_everywhere(project: Project, probe: str):
    """The editor, set-up, the commit hook and the gate's checks all run `probe`."""
    project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{probe}\n"})
    result = project.with_agent(f"{probe} && {FIXING}", "--setup", probe, "--max-rounds=1", check=f"{probe} && {CHECK}")
    assert project.delivered(result, "calc.py") == FIXED


def test_fault_l3_git_reaches_only_the_bases_history(project, sandbox):
    hide_secrets_in(project)
    project.git("gc", "--quiet")
    project.with_agent(f"echo another run {SECRET} > notes", "--max-rounds=1")
    passes_everywhere(project, f"{FINDS_NO_SECRET} && ! ls {project.root}/.git/objects/pack/*")


def test_fault_l3_borrowed_objects_and_a_readable_checkout_show_no_more(project, new_project, sandbox, monkeypatch):
    hide_secrets_in(project)
    borrower = clone(project, new_project, "--reference", str(project.root))
    monkeypatch.setenv("PAWL_READABLE", str(borrower.root))
    unreadable = f"! ls {project.root}/.git/objects/??/* && ! cat {borrower.root}/.git/config"
    passes_everywhere(borrower, f"{FINDS_NO_SECRET} && {unreadable} && cat {borrower.root}/calc.py")


def test_tags_within_the_history_follow_the_repository(project, sandbox):
    project.git("tag", "-a", "inner", "-m", "Inner")
    project.git("tag", "-a", "v1", "-m", "One", "inner")
    project.git("tag", "-d", "inner")
    hide_secrets_in(project)
    passes_everywhere(project, 'test "$(git tag)" = v1 && git describe | grep ^v1-1- && git fsck')
    project.git("tag", "v2")
    passes_everywhere(project, "git describe --tags | grep -x v2")


@pytest.mark.parametrize("option", ["--depth=2", "--filter=blob:none", "--filter=tree:0"])
def test_git_works_in_a_clone_that_lacks_objects(project, new_project, sandbox, option):
    for number in range(3):
        project.commit({"folder/version": str(number)})
    copy = clone(project, new_project, option)
    passes_everywhere(copy, GIT_WORKS)
    if option == "--depth=2":
        copy.git("fetch", "-q", "--unshallow")
    else:  # This fetches a file that the packed history lacks.
        copy.git("reset", "-q", "--hard", "HEAD~")
    passes_everywhere(copy, f"{GIT_WORKS} && git show HEAD:folder/version && test $(git rev-list --count HEAD) -gt 2")


def test_git_works_with_sha256(project, new_project, sandbox):
    files = {name: (project.root / name).read_text() for name in ("calc.py", "check.py")}
    other = new_project("other", "--object-format=sha256").commit(files)
    hide_secrets_in(other)
    passes_everywhere(other, f"{GIT_WORKS} && {FINDS_NO_SECRET}")


def test_a_history_is_packed_once_and_a_later_one_does_not_show_in_an_earlier(project, sandbox):
    def packs():
        return set((state_folder() / "history").glob("*/layers/*/pack/*.pack"))

    passes_everywhere(project, GIT_WORKS)
    (first,) = packs()
    project.commit({"later": SECRET})
    passes_everywhere(project, "git fsck && git show HEAD:later")
    (second,) = packs() - {first}
    assert project.git("verify-pack", "-v", str(second)).count(" blob ") == 1
    project.git("reset", "-q", "--hard", "HEAD~")
    passes_everywhere(project, FINDS_NO_SECRET)
    assert packs() == {first, second}
    project.pawl("clean")
    assert not packs()


def test_a_check_cannot_write_the_packs_that_later_trees_get(project, sandbox):
    packs = "$(cat $(git rev-parse --git-dir)/objects/info/alternates)/pack/*.pack"
    passes_everywhere(project, f"ls {packs} && ! (chmod u+w {packs}; echo x | tee -a {packs}) && git fsck")


def test_a_view_that_borrowed_the_users_objects_gets_its_own(project, sandbox):
    """As a run has that an earlier release started."""
    hide_secrets_in(project)
    agent = f"if [ $PAWL_ROUND = 1 ]; then touch one; else {GIT_WORKS} && {FINDS_NO_SECRET} && {FIXING}; fi"
    private = state_folder() / "runs" / project.with_agent(agent, "--max-rounds=1").json["id"] / "editor"
    shutil.rmtree(private / "objects")
    next(private.glob("*.git/objects/info/alternates")).write_text(f"{project.root}/.git/objects\n")
    assert project.delivered(project.pawl("resume", "last", "--max-rounds=2"), "calc.py") == FIXED


async def test_the_history_follows_the_base_when_a_merge_moves_it(project, sandbox, tmp_path):
    repository = Repository.find(project.root)
    (folder := state_folder() / "runs/one").mkdir(parents=True)
    worktree = Worktree(repository, folder, "work", repository.head())
    worktree.ensure_exists(repository.head(), {})
    project.commit({"theirs": "merged in"})
    (git_view_folder(worktree) / "HEAD").write_text(repository.head())
    sandbox_config = SandboxConfig(choose_sandbox(sandbox), build_host_view([], [], project.root), state_folder())
    shown = await Shell(worktree, sandbox_config).run("git show HEAD:theirs", tmp_path / "log", 200)
    assert shown.output == "merged in"


@pytest.mark.real
def test_git_status_shows_only_the_filtered_files_that_were_edited(project, sandbox):
    with_lfs(with_git_crypt(project), "*.csv").commit({"a 100%.csv": "1\n", "b.csv": "2\n"})
    # An index without the files' times, as after a merge, makes git look into every file.
    fresh_status = "export GIT_INDEX_FILE=$TMPDIR/index; git read-tree HEAD; git status -s"
    clean = f'test -z "$(git status -s)$({fresh_status})"'
    edited = f'echo 3 >> b.csv && test "$(git status -s)$({fresh_status})" = " M b.csv M b.csv"'
    result = project.with_agent(f"{clean} && {edited} && {FIXING}", "--max-rounds=1")
    assert project.delivered(result, "calc.py") == FIXED
