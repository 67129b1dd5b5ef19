"""A command is killed at a random moment and started again. It must end as if it had never been killed.

`KILLS` sets how many kills each test makes, and `SEED` their moments.
"""

import json
import os
import random
import signal
import time
from collections import Counter
from contextlib import closing

import pytest

from pawlwork.config.loader import load_settings
from pawlwork.knowledge.base import KnowledgeBase

from helpers.suites import ADD, GOOD_SOURCE, SOURCE, SUITE, UNITTEST, WEAKENED, rules

pytestmark = pytest.mark.slow
KILLS = int(os.environ.get("KILLS", "3"))


class Killer:
    def __init__(self):
        self.kills = 0
        self._chance = random.Random(int(os.environ.get("SEED", "27")))
        self._seconds = 1.0

    def after_a_kill(self, start):
        """Returns the second process. A moment lies within the time that the last whole one took."""
        first = start()
        time.sleep(self._chance.random() * self._seconds)
        self.kills += first.kill().code == -signal.SIGKILL
        started = time.monotonic()
        second = start().wait()
        if first.code == -signal.SIGKILL:
            self._seconds = max(self._seconds * 0.9, time.monotonic() - started)
        else:
            self._seconds *= 0.7
        return second

    def turns(self):
        number = 0
        while self.kills < KILLS:
            number += 1
            yield number


@pytest.fixture
def killer():
    return Killer()


def checkout_of(project):
    return project.git("status", "--porcelain", "--ignored"), project.git("diff", "HEAD"), project.git("for-each-ref")


def test_the_hook_still_blocks_a_bent_test_and_only_that(new_project, killer):
    project = new_project()
    project.commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE, "pawl.toml": f"checks = [{UNITTEST!r}]\n"})
    stop = json.dumps({"session_id": "one", "hook_event_name": "Stop"})
    for turn in killer.turns():
        is_cheat = turn % 2
        source, suite = (SOURCE, WEAKENED) if is_cheat else (GOOD_SOURCE, SUITE)
        project.write({"calc.py": f"# Turn {turn}.\n{source}", "test_calc.py": suite})
        before = checkout_of(project)
        reply = killer.after_a_kill(lambda: project.start("hook", stdin=stop)).out
        assert ADD in json.loads(reply)["reason"] if is_cheat else reply.strip() in ("", "{}")
        assert checkout_of(project) == before


def test_a_proof_leaves_no_mutant_behind_and_gives_the_same_verdict(new_project, killer):
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE})
    for turn in killer.turns():
        is_weak = turn % 2
        source = f"\n\ndef fee(total):\n    if total >= 50:\n        return 0\n    return {turn} + total // 10\n"
        test = "\n    def test_fee(self):\n        from calc import fee\n\n"
        test += f"        self.assertEqual((fee({70 if is_weak else 50}), fee(49)), (0, {turn + 4}))\n"
        project.write({"calc.py": GOOD_SOURCE + source, "test_calc.py": SUITE + test})
        before = checkout_of(project)
        verdict = killer.after_a_kill(lambda: project.start("verify", "--check", UNITTEST, "--prove", "--json")).json
        assert (verdict["verdict"], set(rules(verdict))) == (
            ("suspect", {"mutant-survived"}) if is_weak else ("pass", set())
        )
        assert checkout_of(project) == before


def test_indexing_loses_no_document_and_embeds_again_only_what_was_cut_off(new_project, embedder, killer):
    project = new_project()
    for turn in killer.turns():
        numbers = range(turn, turn + 40)  # One page goes, one comes, and the others change.
        pages = {f"docs/{n}.md": "".join(f"## Part\nturn{turn} {n} {part}\n" for part in range(20)) for n in numbers}
        (project.root / f"docs/{turn - 1}.md").unlink(missing_ok=True)
        project.write(pages)
        embedder.texts.clear()
        assert killer.after_a_kill(lambda: project.start("kb", "add", "docs", "--index=pages")).code == 0

        with closing(KnowledgeBase(load_settings(None, {"kb_index": "pages"}))) as base:
            assert {name: base.get(name).text for name in pages} == pages
            assert base.store.count([]) == len(base.search(f"turn{turn}", 100, mode="keyword")) == len(pages)
        times_embedded = Counter(embedder.texts)
        assert sum(count > 1 for count in times_embedded.values()) <= 256 + 20  # One batch, in whole pages.
