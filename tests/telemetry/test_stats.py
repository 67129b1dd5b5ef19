from contextlib import closing

import pytest

from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder

from helpers.project import FIXING

MORE = "printf 'one = 1\\n}\\ntwo = 2\\nthree = 3\\n' > notes.txt"


@pytest.mark.slow
def test_each_rate_has_its_total_and_follows_the_runs(project, model):
    assert project.pawl("stats").json["delivery"] == {"count": 0, "of": 0, "rate": None, "others": {}}
    project.with_agent(FIXING)
    failed = project.with_agent(f"[ $PAWL_ROUND = 1 ] || {FIXING}", "--max-rounds=1").json["id"]
    project.run(*model.flags)
    stats = project.pawl("stats").json
    assert (stats["runs"], stats["open"], stats["time_to_delivery"]["of"]) == (3, 1, 1)
    assert stats["delivery"] == {"count": 1, "of": 2, "rate": 0.5, "others": {"max_rounds": 1}}
    assert stats["intervention"]["count"] == 0

    project.pawl("revise", "last", "Be brief")
    project.pawl("approve", "last")
    project.pawl("resume", failed, "--max-rounds=3")
    stats = project.pawl("stats").json
    assert stats["delivery"]["count"] == stats["delivery"]["of"] == 3
    assert stats["intervention"]["reasons"] == {"plan revised": 1, "resumed after max_rounds": 1}
    assert "2 of 3 ended runs (67%)" in project.start("stats", "--here", "--since=1d").wait().out


@pytest.mark.parametrize("way", ["squash", "merge"])
@pytest.mark.slow
def test_adoption_counts_the_lines_that_were_merged_as_they_were(project, way):
    def adoption():
        adoption = project.pawl("stats").json["adoption"]
        return adoption["count"], adoption["of"], adoption["runs"]["count"]

    branch = project.with_agent(f"{FIXING}; {MORE}").json["branch"]
    project.commit({"other.txt": "two = 2\n"})
    assert adoption() == (0, 4, 0)
    project.git("merge", "--no-commit", "--squash" if way == "squash" else "--no-ff", branch)
    project.commit({"notes.txt": "zero = 0\none = 1\n}\ntwo = 22\nthree = 3\n"})
    assert adoption() == (3, 4, 1)
    project.commit({"notes.txt": "Rewritten much later.\n"})
    assert adoption() == (3, 4, 1)
    (project.root / ".git").rename(project.root / "gone")
    assert project.pawl("stats").json["adoption"]["unreadable"] == 1


def test_fault_g2_a_run_that_has_ended_is_counted_without_reading_its_events(project):
    project.with_agent(FIXING)
    with closing(Journal(state_folder())) as journal:
        journal.query("UPDATE events SET payload = 'unreadable'")
    assert project.pawl("stats").json["delivery"]["count"] == 1


def test_a_run_without_a_digest_is_read_from_its_events(project):
    project.with_agent(FIXING)
    stats = project.pawl("stats").json
    with closing(Journal(state_folder())) as journal:
        assert journal.query("DELETE FROM digests RETURNING run")
    assert project.pawl("stats").json == stats
