"""One issue has one run, one pull request and one comment, whatever crashes and however many watchers there are."""

import os
import random
import time
from collections import Counter

import pytest

from helpers.scripted import FIX, by_round, write
from helpers.watching import TYPED

pytestmark = pytest.mark.slow


class People:
    """They answer what the forge shows, each thing once."""

    def __init__(self, team, count):
        self._team, self._hosted, self._done = team, team.hosted, set()
        self.issues = [team.labelled_issue() for _ in range(count)]
        team.model.editor = by_round(FIX, write("calc.py", TYPED))

    def act(self):
        """Returns whether every issue is through."""
        for issue in self.issues:
            if "Plan 1 waits" in self._team.status(issue) and self._is_new(issue):
                self._hosted.comment(issue, "/pawl approve")
        pulls = self._hosted.pulls()
        for pull in pulls:
            if self._is_new((pull["number"], tip := self._hosted.tip(pull["head"]))):
                self._hosted.status(tip, "test", "success")
            if self._team.replies(pull["number"]) and self._is_new(pull["number"]):
                self._hosted.review(pull["number"], "", inline=[("calc.py", 1, "Annotate this.")])
        return len(pulls) >= len(self.issues) and all(len(self._team.replies(pull["number"])) >= 3 for pull in pulls)

    def _is_new(self, key):
        is_new = key not in self._done
        self._done.add(key)
        return is_new

    def find_each_thing_once(self):
        pulls = self._hosted.pulls()
        assert len(pulls) == len(self.issues) and len(self._hosted.branches()) == len(pulls) + 1
        for issue in self.issues:
            assert len(self._team.own_comments(issue)) == 1, self._team.own_comments(issue)
        for pull in pulls:
            kinds = Counter(text.split()[2].rpartition("-")[0] for text in self._team.replies(pull["number"]))
            assert kinds == {"reply-ready": 2, "reply-line": 1} and self._team.status(pull["number"])


def test_the_watcher_is_killed_at_30_random_moments(team_on, plain_github, project):
    team = team_on(plain_github)
    people = People(team, 3)
    chance = random.Random(int(os.environ.get("SEED", "24")))
    for _ in range(30):
        # It is killed with an answer on its way to it, or a moment later.
        remaining = iter(range(chance.randrange(4, 22), -1000, -1))
        is_due = []
        plain_github.on_request = lambda method, path, due=is_due, left=remaining: next(left) or due.append(path)
        watcher = team.watch()
        team.until(lambda due=is_due: due)
        time.sleep(chance.choice([0, chance.random()]))
        watcher.kill()
        people.act()
    plain_github.on_request = None
    print("after the kills:", [(run["phase"], run["rounds"]) for run in project.pawl("runs").json])
    team.watch()
    team.until(people.act)
    people.find_each_thing_once()
    runs = project.pawl("runs").json
    assert [(run["rounds"], len(run["decisions"])) for run in runs] == [(2, 1)] * 3


@pytest.mark.parametrize("journals", ["shared", "apart"])
def test_two_watchers_at_once(team_on, plain_github, tmp_path, monkeypatch, journals):
    team = team_on(plain_github)
    people = People(team, 2)
    watchers = [team.watch()]
    if journals == "apart":
        monkeypatch.setenv("PAWL_HOME", str(tmp_path / "second-home"))
    watchers.append(team.watch(team.hosted.url))
    if journals == "shared":
        [standing_by] = team.until(lambda: [watcher for watcher in watchers if "stands by" in watcher.err])
        team.until_status(people.issues[0], "Plan 1 waits")
        next(watcher for watcher in watchers if watcher is not standing_by).kill()
    team.until(people.act)
    people.find_each_thing_once()
    assert (
        len(team.model.openings("planner")) <= 3 if journals == "shared" else len(team.model.openings("planner")) == 2
    )
