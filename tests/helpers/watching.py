"""A team that works with `pawl watch` from the forge alone."""

import time

import pytest

from helpers.project import CHECK

TYPED = "def add(a: int, b: int) -> int:\n    return a + b\n"


class Team:
    def __init__(self, project, forge, model):
        self.project, self.forge, self.model = project, forge, model
        self.hosted = project.commit(forge.WORKFLOW).host_on(forge)

    def watch(self, *flags, **options):
        return self.project.start("watch", "--check", CHECK, *self.model.flags, *flags, **options)

    def once(self, *flags):
        """The runs that the watcher has then, newest first."""
        done = self.watch("--once", "--json", *flags).wait()
        assert done.code == 0, done.err
        return done.json

    def labelled_issue(self, body="It subtracts.", user="writer"):
        number = self.hosted.issue("Make add add", body, user)
        self.hosted.label(number)
        return number

    def own_comments(self, number, key=""):
        return [text for text in self.hosted.comments(number) if text.startswith(f"<!-- pawlwork {key}")]

    def status(self, number):
        """The one comment that is kept current."""
        [text] = self.own_comments(number, "run-") or [""]
        return text

    def replies(self, number):
        return self.own_comments(number, "reply-")

    def until(self, condition, seconds=40):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "it never happened:\n" + self.project.started[-1].err
            time.sleep(0.1)
        return result

    def until_status(self, number, words):
        return self.until(lambda: words in (text := self.status(number)) and text)

    def next_commit(self, branch, earlier=None):
        def vouched_for():
            tip = self.hosted.tip(branch)
            return tip != earlier and "pawlwork/gate" in self.hosted.statuses(tip) and tip

        return self.until(vouched_for)


def next_second():
    """A forge gives times in whole seconds."""
    time.sleep(1.02 - time.time() % 1)


@pytest.fixture
def team_on(project, model, monkeypatch):
    monkeypatch.setenv("PAWL_WATCH_INTERVAL", "0.3")
    monkeypatch.setenv("PAWL_RERUNS", "0")

    def make(forge):
        forge.page_size = 100
        monkeypatch.setenv(forge.variable, getattr(forge, "writers_token", forge.token))
        return Team(project, forge, model)

    return make
