"""The user's filters in a tree whose files are an agent's."""

import os
import shutil

import pytest

from pawlwork.errors import PawlError
from pawlwork.workspace.git.remote import Remote
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.status import uncommitted_paths
from pawlwork.workspace.trees.revisions import snapshot_checkout
from pawlwork.workspace.trees.tree import Tree

from helpers.git_features import SECRET, all_objects, stored, with_git_crypt, with_lfs

ROT13 = "#!/bin/sh\ntr a-z n-za-m\n"
POINTER = b"version https://git-lfs"


class Copy:
    """A tree that holds the project's HEAD."""

    def __init__(self, project, name="copy"):
        self.repository = Repository.find(project.root)
        self.head = self.repository.head()
        self.tree = Tree(self.repository, project.root.with_name(name), project.root.with_name(f"{name}-private"))
        self.tree.reset(self.head)
        self.path = self.tree.path

    def snapshot(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        return self.tree.snapshot(self.head)

    def changed(self, snapshot):
        return self.repository.changed_paths(self.head, snapshot.tree)


def with_rot13(project, command="./tools/f.sh"):
    project.write({"tools/f.sh": ROT13})
    for step in ("clean", "smudge"):
        project.git("config", f"filter.f.{step}", command)
    return project.commit({"deep/.gitattributes": "*.txt filter=f\n", "deep/a.txt": "abc\n"})


@pytest.mark.parametrize("command", ["./tools/f.sh", 'sh "$(git rev-parse --show-toplevel)/tools/f.sh" %f'])
def test_a_filters_script_is_the_bases_copy(project, tmp_path, command):
    copy, proof = Copy(with_rot13(project, command)), tmp_path / "ran"
    assert (copy.path / "deep/a.txt").read_text() == "abc\n" and not copy.tree.modified_paths()
    edited = {"tools/f.sh": f"#!/bin/sh\ntouch {proof}; cat\n", "deep/a.txt": "bcd\n", 'deep/a "*\n[b].txt': "c"}
    snapshot = copy.snapshot(edited)
    assert not snapshot.refused and stored(project, f"{snapshot.tree}:deep/a.txt") == b"opq\n"
    assert stored(project, f'{snapshot.tree}:deep/a "*\n[b].txt') == b"p"

    (copy.path / "deep/a.txt").write_text("spoilt")
    assert copy.tree.modified_paths() == ["deep/a.txt"]
    copy.tree.restore(["deep/a.txt"])
    assert (copy.path / "deep/a.txt").read_text() == "bcd\n"

    project.write(edited)  # As after `pawl apply`.
    assert snapshot_checkout(copy.repository, copy.head, ()).tree == snapshot.tree
    assert "deep/a.txt" in uncommitted_paths(copy.repository) and not proof.exists()


def test_a_filter_finds_a_script_that_git_ignores(project):
    project.commit({".gitignore": "tools/\n"})
    copy = Copy(with_rot13(project))
    assert stored(project, f"{copy.snapshot({'deep/b.txt': 'b'}).tree}:deep/b.txt") == b"o"


def test_the_users_own_attributes_count_and_sha256_works(new_project):
    project = new_project("sha256", "--object-format=sha256")
    project.git("config", "filter.f.clean", "tr a-z A-Z")
    project.commit({"a": "a", ".git/info/attributes": "*.txt filter=f\n"})
    snapshot = Copy(project).snapshot({"b.txt": "b"})
    assert stored(project, f"{snapshot.tree}:b.txt") == b"B"


def test_a_change_cannot_aim_a_filter(project, tmp_path):
    proof = tmp_path / "ran"
    for step in ("clean", "smudge"):
        project.git("config", f"filter.f.{step}", f"touch {proof}; cat")
    copy = Copy(project)
    snapshot = copy.snapshot({".gitattributes": "*.py filter=f\n", "calc.py": "edited"})
    assert not copy.changed(snapshot) and all("gains the git filter f" in why for why in snapshot.refused)
    aimed = copy.repository.edit_tree(
        copy.head, {".gitattributes": copy.repository.store_blob(b"*.py filter=f\n", "100644")}
    )
    copy.tree.reset(aimed)
    assert copy.tree.unfiltered == ["calc.py", "check.py"] and not proof.exists()


@pytest.mark.parametrize("fault", ["fails", "is missing"])
def test_a_file_whose_filter_does_not_work_is_refused(project, fault):
    with_rot13(project)
    if fault == "fails":
        project.git("config", "filter.f.clean", "echo no key >&2; exit 1")
    else:
        project.git("config", "--remove-section", "filter.f")
    copy = Copy(project)
    snapshot = copy.snapshot({"deep/new.txt": SECRET, "calc.py": "edited"})
    assert copy.changed(snapshot) == ["calc.py"] and SECRET.encode() not in all_objects(project)
    why = next(why for why in snapshot.refused if why.startswith("deep/new.txt needs the git filter f"))
    assert ("no key" if fault == "fails" else "filter.f.clean") in why and "\n" not in why


def test_a_checkout_whose_filter_fails_says_so_in_one_line(project):
    with_rot13(project).git("config", "filter.f.smudge", "echo no key >&2; exit 1")
    with pytest.raises(PawlError, match=r"^A git filter failed \(no key .*deep/a.txt: smudge filter f failed\)"):
        Copy(project)


@pytest.mark.real
@pytest.mark.parametrize(
    "attributes",
    [
        {".gitattributes": ""},
        {"secrets/.gitattributes": "* -filter\n"},
        {"secrets/.gitattributes": "* filter=lfs\n", ".gitignore": ".gitattributes\n"},
        {".gitattributes": "[attr]plain !filter\nsecrets/** filter=git-crypt\n* plain\n"},
    ],
)
def test_fault_l1_no_edit_of_attributes_takes_a_path_out_of_encryption(project, attributes):
    copy = Copy(with_git_crypt(project))
    for _ in range(2):
        snapshot = copy.snapshot({**attributes, "secrets/new": SECRET, "secrets/key": f"{SECRET} 2"})
        assert set(copy.changed(snapshot)) <= {".gitignore"} and "loses the git filter git-crypt" in snapshot.refused[0]
    assert SECRET.encode() not in all_objects(project)


@pytest.mark.real
def test_a_secret_moves_only_to_where_it_is_encrypted(project):
    copy = Copy(with_git_crypt(project))
    (copy.path / "secrets").rename(copy.path / "private")
    assert copy.snapshot({}).refused == ["private/key has the clear text of secrets/key, and would not be encrypted"]
    snapshot = copy.snapshot({".gitattributes": "private/** filter=git-crypt\n"})
    assert not snapshot.refused and stored(project, f"{snapshot.tree}:private/key").startswith(b"\0GITCRYPT")
    assert SECRET.encode() not in all_objects(project)


@pytest.mark.real
def test_a_tree_follows_the_lock_and_nothing_is_encrypted_twice(project, tmp_path):
    unlocked = Copy(with_git_crypt(project))
    (unlocked.path / "secrets/key").write_bytes(stored(project, "HEAD:secrets/key"))
    assert not unlocked.changed(unlocked.snapshot({}))

    project.git("crypt", "export-key", tmp_path / "key")
    project.git("crypt", "lock")
    locked = Copy(project)
    assert (
        locked.tree.unfiltered == ["secrets/key"] and SECRET.encode() not in (locked.path / "secrets/key").read_bytes()
    )
    os.utime(locked.path / "secrets/key", (1, 1))
    assert locked.snapshot({"secrets/new": SECRET}).refused == [
        "secrets/new needs the git filter git-crypt, which is not set up: run `git-crypt unlock`"
    ]

    project.git("crypt", "unlock", tmp_path / "key")
    again = Copy(project)
    assert not again.tree.unfiltered and SECRET in (again.path / "secrets/key").read_text()
    assert SECRET.encode() not in all_objects(project)


@pytest.mark.real
def test_a_new_lfs_pattern_also_takes_files_that_were_there_before_it(project):
    copy = Copy(with_lfs(project, "*.csv").commit({"small.csv": "1\n", "old.bin": "old"}))
    large = "a,b\n" * 10_000
    copy.snapshot({"data/new.bin": "new", "small.csv": large})
    snapshot = copy.snapshot({".gitattributes": "*.csv filter=lfs -text\n*.bin filter=lfs -text\n"})
    assert not snapshot.refused
    for path in ("old.bin", "data/new.bin", "small.csv"):
        assert stored(project, f"{snapshot.tree}:{path}").startswith(POINTER)
    other = Copy(project, "other")
    other.tree.reset(snapshot.tree)
    assert (other.path / "small.csv").read_text() == large and not other.tree.modified_paths()


@pytest.mark.real
def test_lfs_takes_a_file_that_git_alone_would_not(project):
    copy = Copy(with_lfs(project, "*.bin").commit({}))
    with (copy.path / "huge.bin").open("wb") as file:
        file.truncate(101_000_000)
    snapshot = copy.snapshot({})
    assert not snapshot.refused and b"size 101000000" in stored(project, f"{snapshot.tree}:huge.bin")


@pytest.mark.real
def test_a_pointer_whose_object_is_missing_is_named_until_it_is_there(project, tmp_path):
    with_lfs(project, "*.csv").commit({"a.csv": "1\n"})
    shutil.move(project.root / ".git/lfs/objects", tmp_path / "objects")
    assert Copy(project).tree.unfiltered == ["a.csv"]
    shutil.copytree(tmp_path / "objects", project.root / ".git/lfs/objects", dirs_exist_ok=True)
    copy = Copy(project)
    assert not copy.tree.unfiltered and (copy.path / "a.csv").read_text() == "1\n"


@pytest.mark.real
def test_where_lfs_skips_files_a_tree_has_those_that_the_checkout_has(project):
    with_lfs(project, "*.csv").commit({"pulled.csv": "1\n", "skipped.csv": "2\n"})
    project.git("lfs", "install", "--local", "--skip-repo", "--skip-smudge")
    project.write({"skipped.csv": stored(project, "HEAD:skipped.csv")})
    copy = Copy(project)
    assert copy.tree.unfiltered == ["skipped.csv"] and (copy.path / "pulled.csv").read_text() == "1\n"
    assert not copy.changed(copy.snapshot({}))


@pytest.mark.real
async def test_a_snapshots_lfs_objects_travel_with_it(project, new_project):
    """As between two workers of a cluster."""
    remote = new_project("remote", "--bare")
    with_lfs(project, "*.bin").commit({}).git("remote", "add", "origin", remote.root.as_uri())
    copy = Copy(project)
    commit = copy.repository.commit(copy.snapshot({"a.bin": "large"}).tree, copy.head, "Snapshot\n")
    await Remote(copy.repository, "origin").push_ref(commit, "refs/pawl/one/snapshots")

    worker = new_project("worker")
    worker.git("lfs", "install", "--local", "--skip-repo")
    worker.git("remote", "add", "origin", remote.root.as_uri())
    origin = Remote(Repository.find(worker.root), "origin")
    await origin.fetch_refs("refs/pawl/one/snapshots:refs/pawl/one/snapshots")
    worker.git("update-ref", "HEAD", commit)
    await origin.fetch_large_files(commit)
    shutil.rmtree(remote.root)
    assert (Copy(worker, "second").path / "a.bin").read_text() == "large"
    assert not (worker.root / ".git/hooks/pre-push").exists()


def test_a_judged_branchs_own_script_does_not_run(project, tmp_path):
    base, proof = with_rot13(project).git("rev-parse", "HEAD").strip(), tmp_path / "ran"
    project.commit({"tools/f.sh": f"{ROT13}touch {proof}\n"}).write({"deep/a.txt": "b"})
    proof.unlink(missing_ok=True)
    repository = Repository.find(project.root)
    snapshot = snapshot_checkout(repository, repository.head(), (), base)
    assert stored(project, f"{snapshot.tree}:deep/a.txt") == b"o" and not proof.exists()
