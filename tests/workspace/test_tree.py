import os
import shutil
import tracemalloc

import pytest

from pawlwork.redaction import Redactor
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.process.host_command import run_on_host
from pawlwork.workspace.process.runner import run_process
from pawlwork.workspace.trees.tree import Tree


@pytest.fixture
def tree(project, tmp_path):
    project.commit({"folder/a": "a", "linked/b": "b", "file": "c"})
    tree = Tree(Repository.find(project.root), tmp_path / "tree", tmp_path / "private")
    tree.reset("HEAD")
    return tree


def names(tree):
    return sorted(tree.repository.files(tree.snapshot("HEAD").tree).entries)


def test_a_snapshot_follows_every_change_of_kind_and_a_reset_undoes_it(tree, tmp_path):
    root, odd = tree.path, os.fsdecode(b"caf\xe9\n*")
    (tmp_path / "user" / "b").write_text("outside")
    for folder in ("folder", "linked"):
        shutil.rmtree(root / folder)
    (root / "folder").write_text("now a file")
    (root / "linked").symlink_to(tmp_path / "user")
    (root / "file").unlink()
    for path in ("file/inner", odd, "__pycache__/x.pyc"):
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text("x")
    assert names(tree) == [odd, "calc.py", "check.py", "file/inner", "folder", "linked"]
    tree.reset("HEAD")
    assert tree.snapshot("HEAD").tree == tree.repository.tree_of("HEAD") and not tree.untracked_paths()
    assert (tmp_path / "user" / "b").read_text() == "outside"


def test_an_edit_of_the_same_size_in_the_same_instant_is_seen(tree):
    for text in "xyz":
        (tree.path / "file").write_text(text)
        assert tree.repository.files(tree.snapshot("HEAD").tree).text("file") == text


def test_output_that_is_ignored_later_leaves_the_snapshot(tree):
    (tree.path / "out.bin").write_text("built")
    assert "out.bin" in names(tree)
    (tree.path / ".gitignore").write_text("out.bin\nfile\n")
    assert "out.bin" not in names(tree) and "file" in names(tree)


def test_a_huge_file_is_refused_by_name(tree):
    with (tree.path / "huge").open("wb") as file:
        file.truncate(101_000_000)
    assert tree.snapshot("HEAD").refused == ["huge is over 100 MB"]
    assert [(refusal.path, refusal.is_stray) for refusal in tree.snapshot("HEAD").refusals] == [("huge", True)]


@pytest.mark.parametrize(("command", "timeout", "timed_out"), [("exec sleep 30", 0.05, True), ("exit 1", 30, False)])
async def test_a_result_tells_a_timeout_from_a_failure(tmp_path, command, timeout, timed_out):
    options = {"cwd": tmp_path, "environment": os.environ, "timeout": timeout}
    with_log = await run_process(["sh", "-c", command], log=tmp_path / "log", **options)
    on_host = await run_on_host(command, **options)
    for result in (with_log, on_host):
        assert result.timed_out == timed_out and not result.succeeded


async def test_l14_output_is_not_held_in_memory(tmp_path):
    tracemalloc.start()
    command = ["sh", "-c", "yes | head -c 50000000; echo end"]
    finished = await run_process(command, cwd=tmp_path, environment=os.environ, log=tmp_path / "log", timeout=99)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert finished.output.endswith("end\n") and peak < finished.log.stat().st_size / 10


def test_a_secret_is_masked_wherever_the_stream_is_split():
    redactor, data = (
        Redactor.for_environment({"A_TOKEN": "tok-12345678", "MAX_TOKENS": "10000000"}),
        b"a tok-12345678 10000000",
    )
    for cut in range(len(data)):
        first, held = redactor.mask_stream(data[:cut])
        assert first + b"".join(redactor.mask_stream(held + data[cut:])) == b"a [secret] 10000000"


def test_a_reset_clears_a_folder_that_a_test_left_read_only(tree):
    (tree.path / "out/inner").mkdir(parents=True)
    (tree.path / "out").chmod(0o555)
    tree.reset("HEAD")
    assert not tree.untracked_paths()
