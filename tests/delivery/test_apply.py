"""`pawl apply`."""

import pytest

from helpers.project import BUGGY, FIXED, FIXING

LONG = "".join(f"line {number}\n" for number in range(20))


def everything_in(project):
    paths = [path for path in project.root.rglob("*") if ".git" not in path.parts and path.is_file()]
    return (
        {path: path.read_bytes() for path in paths},
        project.git("status", "--porcelain"),
        project.git("diff", "--cached"),
    )


@pytest.mark.slow
def test_the_result_is_merged_with_the_users_edits_and_left_uncommitted(project):
    todos = "- [ ] 加法\r\n\r\n\r\nnotes\r\n"
    project.commit({"long": LONG, "gone": "", "staged": ""}).write({"TODO.md": todos.encode("utf-16")})
    work = r"rm gone; mkdir gone; echo x > gone/new; chmod +x calc.py; ln -s long link; sed -i 's/\[ \]/[x]/' TODO.md"
    work += r"; sed -i '1s/^/# 计划\r\n/' TODO.md"
    project.with_agent(f"{FIXING}; sed -i 's/line 1$/theirs/' long; {work}", "--progress-file=TODO.md")
    project.write(
        {"long": LONG.replace("line 18", "mine"), "staged": "x", "TODO.md": f"{todos}more\r\n".encode("utf-16")}
    )
    project.git("add", "staged")
    result = project.pawl("apply", "last")
    assert result.code == 0 and (project.root / "calc.py").read_text() == FIXED
    assert (project.root / "link").read_text() == LONG.replace("line 18", "mine").replace("line 1\n", "theirs\n")
    # No reviewer confirmed the tick, so it is left open.
    assert (project.root / "TODO.md").read_bytes() == f"# 计划\r\n{todos}more\r\n".encode("utf-16")
    assert (project.root / "gone/new").is_file() and "mode change" in project.git("diff", "--summary")
    assert (
        project.git("diff", "--cached", "--name-only") == "staged\n"
        and project.git("rev-list", "--count", "HEAD") == "2\n"
    )
    assert project.pawl("apply", "last").json["changed"] == []


@pytest.mark.slow
def test_on_a_conflict_nothing_changes(project):
    project.commit({".gitignore": "*.log\n"}).write({"TODO.md": "one\n"})
    project.with_agent(
        f"{FIXING}; touch new; mkdir deep; touch deep/file; echo two > TODO.md", "--progress-file=TODO.md"
    )
    mine = {"calc.py": BUGGY.replace("-", "*"), "new": "mine", "new/a.log": "", "deep": "", "TODO.md": "three\n"}
    for name, text in mine.items():
        project.write({name: text})
        before, result = everything_in(project), project.pawl("apply", "last")
        assert (result.code, len(result.json["conflicts"])) == (1, 1) and everything_in(project) == before, name
        project.git("checkout", ".")
        project.git("clean", "-fdxq")


@pytest.mark.parametrize("taken", ["applied", "merged", "squashed", "applied and undone"])
@pytest.mark.slow
def test_a_second_delivery_is_applied_over_the_first(project, taken):
    project.commit({"long": LONG})
    first = project.with_agent(f'{FIXING}; sed -i "s/^line 1$/round 1/; s/round ./round $PAWL_ROUND/" long')
    if taken.startswith("applied"):
        project.pawl("apply", "last")
    else:
        project.git("merge", "--squash" if taken == "squashed" else "--ff", first.json["branch"])
    if taken.endswith("undone"):
        project.git("checkout", ".")
    project.write({"long": (project.root / "long").read_text() + "mine\n"})
    project.pawl("tell", "last", "Again")
    assert project.pawl("apply", "last").code == 0 and (project.root / "calc.py").read_text() == FIXED
    assert (project.root / "long").read_text() == LONG.replace("line 1\n", "round 2\n") + "mine\n"


def test_it_fills_an_empty_repository_in_the_users_line_ends(new_project):
    project = new_project()
    project.git("config", "core.autocrlf", "true")
    project.with_agent("mkdir 目录; echo hi > '目录/a b'", check="test -d 目录")
    assert project.pawl("apply", "last").json["changed"] == ["目录/a b"]
    assert (project.root / "目录/a b").read_bytes() == b"hi\r\n"


@pytest.mark.slow
def test_after_a_failed_instruction_the_earlier_delivery_is_the_result(project):
    project.with_agent(f"{FIXING}; [ $PAWL_ROUND = 1 ] || echo 'broken(' >> calc.py", "--max-rounds=1")
    assert project.pawl("tell", "last", "More").json["status"] == "failed"
    assert project.pawl("apply", "last").code == 0 and (project.root / "calc.py").read_text() == FIXED


@pytest.mark.slow
def test_unfinished_work_is_called_so_and_no_work_is_refused(project):
    project.with_agent("true", "--max-rounds=1")
    assert project.pawl("apply", "last").code == 2
    project.with_agent("touch attempt", "--max-rounds=1")
    result = project.pawl("apply", "last")
    assert result.json["changed"] == ["attempt"] and "was not delivered" in result.err
