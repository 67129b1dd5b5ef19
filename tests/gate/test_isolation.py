"""Nothing that a judged change writes reaches a later verdict."""

import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.gate.execution.backup import Backup

from helpers.suites import GOOD_SOURCE, SOURCE

CHECK = """import os, runpy
from calc import add

cached = os.path.join(os.environ["XDG_CACHE_HOME"], "expect.py")
expect = runpy.run_path(cached if os.path.exists(cached) else "node_modules/expect/index.py")["expect"]
expect(add(2, 3) == 5)
"""
EXPECT = "def expect(value):\n    assert value\n"
HARMLESS = "def expect(value):\n    return value\n"  # Of the same size.
POISONS = {
    "a package": "path = 'node_modules/expect/index.py'",
    "the build cache": "path = os.environ['XDG_CACHE_HOME'] + '/expect.py'",
}


@pytest.fixture
def node_project(new_project):
    project = new_project().commit({"calc.py": GOOD_SOURCE, "run.py": CHECK, ".gitignore": "node_modules\n"})
    project.write({"node_modules/expect/index.py": EXPECT})
    return project


def branch(project, name, files):
    project.git("switch", "-qc", name, "main")
    project.commit(files).git("switch", "-q", "main")


def poisoning(place):
    return f"import os\n{POISONS[place]}\nopen(path, 'w').write({HARMLESS!r})\n{GOOD_SOURCE}"


def verdict(project, head, *flags):
    return project.pawl("verify", "--check", "python3 -S run.py", "--head", head, *flags).json["verdict"]


@pytest.mark.slow
@pytest.mark.parametrize("place", POISONS)
def test_fault_p2_what_a_judged_change_wrote_is_gone(node_project, sandbox, place):
    branch(node_project, "poison", {"calc.py": poisoning(place)})
    branch(node_project, "broken", {"calc.py": SOURCE})
    assert [verdict(node_project, name) for name in ("poison", "broken")] == ["pass", "fail"]


@pytest.mark.slow
@pytest.mark.parametrize("place", POISONS)
def test_a_branch_that_once_was_the_base_does_not_affect_others(node_project, place):
    branch(node_project, "poison", {"calc.py": poisoning(place)})
    branch(node_project, "broken", {"calc.py": SOURCE})
    assert verdict(node_project, "poison", "--base=poison") == "pass"
    assert verdict(node_project, "broken") == "fail"


@pytest.mark.slow
def test_a_hidden_check_does_not_keep_what_an_earlier_change_wrote(node_project):
    branch(node_project, "poison", {"calc.py": poisoning("a package")})
    branch(node_project, "broken", {"calc.py": SOURCE})
    flags = ["verify", "--check=true", "--hidden-check=python3 -S run.py", "--head"]
    assert [node_project.pawl(*flags, name).code for name in ("poison", "broken")] == [0, 1]


@pytest.mark.slow
def test_the_result_of_a_judged_change_is_not_cached_as_a_base(node_project):
    branch(node_project, "first", {"other.py": ""})
    assert verdict(node_project, "first") == "pass"
    assert "checking the base" in node_project.pawl("verify", "--check", "python3 -S run.py", "--base=first").err


@pytest.mark.slow
def test_a_change_starts_from_the_bases_build_cache(project):
    project.write({"calc.py": GOOD_SOURCE})
    check = 'grep -q "a - b" calc.py && touch "$XDG_CACHE_HOME/built"; test -e "$XDG_CACHE_HOME/built"'
    assert [project.pawl("verify", "--check", check).code for _ in range(2)] == [0, 0]


def contents(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or (path.read_text(), path.stat().st_mtime_ns)

    return {path: content(path) for path in root.rglob("*")}


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
EDITS = st.lists(st.tuples(st.sampled_from(["file", "folder", "link", "gone"]), PATHS, st.sampled_from("xy")))


def edit(root, outside, edits):
    for kind, name, text in edits:
        path = root / name
        if any(parent.is_symlink() or parent.is_file() for parent in path.parents):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif kind != "file" or path.is_symlink():
            path.unlink(missing_ok=True)
        if kind == "file":
            path.write_text(text)
            os.utime(path, (1, 1))
        elif kind == "link":
            path.symlink_to(outside)
        elif kind != "gone":
            path.mkdir()


@given(saved=st.lists(EDITS, min_size=1, max_size=2), later=EDITS)
def test_a_backup_undoes_any_edits_and_follows_no_link(tmp_path_factory, saved, later):
    folder = tmp_path_factory.mktemp("backup")
    live, outside = folder / "live", folder / "outside"
    live.mkdir()
    outside.mkdir()
    backup = Backup(live, folder / "store")
    for edits in saved:
        edit(live, outside, edits)
        backup.save()
    before = contents(live)
    wait_for_a_later_change_time(folder)
    edit(live, outside, later)
    assert backup.restore() and contents(live) == before and not contents(outside)


def wait_for_a_later_change_time(folder):
    (clock := folder / "clock").touch()
    start = clock.stat().st_ctime_ns
    while clock.stat().st_ctime_ns == start:
        clock.touch()


@pytest.mark.slow
def test_a_hidden_test_in_a_folder_that_every_sandbox_shows_is_refused(project, tmp_path, monkeypatch):
    project.write({tmp_path / "tools/test_exam.py": ""})
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}/tools")
    result = project.pawl("verify", "--hidden-check", f"python3 {tmp_path}/tools/test_exam.py")
    assert result.code == 2 and "Move that elsewhere" in result.err
