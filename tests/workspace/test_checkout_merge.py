"""A merge into the checkout is all or nothing."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from pawlwork.errors import PawlError
from pawlwork.workspace.apply.merge import CheckoutMerge
from pawlwork.workspace.git.repository import Repository

from helpers.project import eventually

LONG = "".join(f"line {number}\n" for number in range(20_000))
MERGING = """
import sys
from pathlib import Path
from pawlwork.errors import PawlError
from pawlwork.workspace.apply.merge import CheckoutMerge
from pawlwork.workspace.git.repository import Repository

try:
    with CheckoutMerge(Repository.find(Path()), [sys.argv[1]], sys.argv[2]).apply({"TODO.md": b"new"}):
        pass
except PawlError as error:
    sys.exit(str(error))
"""


def files_in(root):
    paths = [path for path in root.rglob("*") if ".git" not in path.parts]
    return {str(path.relative_to(root)): path.is_file() and path.read_bytes() for path in paths}


def change_with(project, files):
    """The base's and the change's commit. The checkout has uncommitted work in a file that both edit."""
    project.commit({"long": LONG, "folder/gone": "x", "file": "x", "TODO.md": "old"})
    shutil.rmtree(project.root / "folder")
    (project.root / "file").unlink()
    project.commit({"long": f"theirs\n{LONG}", "folder": "x", "file/inner": "x", **files})
    base, head = project.git("rev-parse", "HEAD~", "HEAD").split()
    project.git("reset", "-q", "--hard", base)
    project.write({"long": f"{LONG}mine\n"})
    return base, head


def test_all_is_undone_if_the_run_cannot_record_it(project):
    base, head = change_with(project, {})
    before, merge = files_in(project.root), CheckoutMerge(Repository.find(project.root), [base], head)
    with pytest.raises(PawlError, match="Nothing was changed"), merge.apply({"TODO.md": b"new"}):
        assert (project.root / "long").read_text() == f"theirs\n{LONG}mine\n" and (project.root / "folder").is_file()
        raise PawlError("The journal is full.")
    assert files_in(project.root) == before


def test_an_edit_in_the_meantime_is_not_overwritten(project):
    base, head = change_with(project, {})
    merge = CheckoutMerge(Repository.find(project.root), [base], head)
    project.write({"long": "typed just now"})
    before = files_in(project.root)
    with pytest.raises(PawlError, match="Apply again"), merge.apply({}):
        pass
    assert files_in(project.root) == before


@pytest.mark.slow
def test_a_kill_after_the_first_file_still_leaves_all_of_them(project):
    many = {f"many/{number}": "x" for number in range(1500)}
    base, head = change_with(project, many)
    with subprocess.Popen([sys.executable, "-c", MERGING, base, head], cwd=project.root, start_new_session=True) as run:
        while (project.root / "file").is_file() and run.poll() is None:
            pass
        os.killpg(run.pid, signal.SIGKILL)
    eventually(lambda: (project.root / "TODO.md").read_text() == "new")
    eventually(lambda: not (project.root / ".pawl-apply").exists())
    assert many.keys() <= files_in(project.root).keys()
    assert CheckoutMerge(Repository.find(project.root), [base], head).is_already_applied


@pytest.mark.real
@pytest.mark.parametrize("free_kilobytes", [0, 100, 300, 600, 3000])
def test_fault_d1_on_a_full_disk_all_is_applied_or_nothing(project, tmp_path, free_kilobytes):
    """The checkout is on a small tmpfs, in a mount namespace of its own."""
    project.commit({"long": LONG}).write({"TODO.md": "- [ ] Add\n"})
    work = "sed -i 's/a - b/a + b/' calc.py; sed -i '1i theirs' long; seq 40000 > more; echo notes >> TODO.md"
    project.with_agent(work, "--progress-file=TODO.md", "--complete-when-checks-pass")
    project.write({"long": f"{LONG}mine\n"})
    before = files_in(project.root)
    shutil.copytree(project.root, tmp_path / "before")
    script = f"""
        cp -a ../before/. .
        head -c 9M /dev/zero > .git/filler 2> /dev/null
        truncate -s -{free_kilobytes}K .git/filler
        {sys.executable} -m pawlwork apply last
        status=$?; cp -a . ../after; exit $status"""
    mounts = ["--dev-bind", "/", "/", "--size", "8000000", "--tmpfs", project.root, "--chdir", project.root]
    applied = subprocess.run(["bwrap", *mounts, "sh", "-c", script], capture_output=True, text=True)
    after = files_in(tmp_path / "after")
    if free_kilobytes < 3000:
        assert after == before and applied.returncode == 2
        assert "Free some space" in applied.stderr and applied.stderr.count("\n") == 1, applied.stderr
    else:
        assert applied.returncode == 0 and after["long"].decode() == f"theirs\n{LONG}mine\n"
        assert b"notes" in after["TODO.md"] and after.keys() == {*before, "more"}


@pytest.mark.real
def test_a_rename_that_fails_halfway_is_undone(project):
    """One folder of the checkout is on another disk."""
    base, head = change_with(project.commit({"z/a": "old"}), {"z/a": "new"})
    before = files_in(project.root)
    mounts = ["--dev-bind", "/", "/", "--bind", project.root / "z", project.root / "z", "--chdir", project.root]
    merged = subprocess.run(["bwrap", *mounts, sys.executable, "-c", MERGING, base, head], capture_output=True)
    assert merged.stderr.startswith(b"Nothing was changed.") and files_in(project.root) == before
