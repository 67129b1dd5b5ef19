"""200 pull requests behind one watcher and one worker of four slots, on the GitHub test server and a scripted model.

Requests are counted for two minutes in each state, and scaled to an hour. GitHub's rate limit counts no answer of 304.
"""

import time

from helpers.installs import NEEDS_INSTALLS

pytestmark = NEEDS_INSTALLS
PULL_REQUESTS = 200
WINDOW_SECONDS = 120


def test_following(cluster, team_on, plain_github, model, monkeypatch, figure):
    team = team_on(plain_github)
    hosted = team.hosted
    for name in ("PAWL_LEASE", "PAWL_WATCH_INTERVAL"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("PAWL_CI_START", "3600")
    cluster.worker("--slots=4")
    team.watch("--cluster", "--yes", hosted.url)

    def seconds_to_start():
        """From the watcher's first word on a new issue to the planner's first request."""
        planned = len(model.openings("planner"))
        issue = team.labelled_issue()
        team.until(lambda: f"asks for issue {issue}," in team.project.started[0].err, 600)
        noticed = time.monotonic()
        team.until(lambda: len(model.openings("planner")) > planned, 600)
        return time.monotonic() - noticed

    def requests_an_hour():
        before = len(plain_github.exchanges)
        time.sleep(WINDOW_SECONDS)
        statuses = [exchange.status for exchange in plain_github.exchanges[before:]]
        counts = len(statuses), len(statuses) - statuses.count(304)
        return [f"{count * 3600 // WINDOW_SECONDS:,}" for count in counts]

    def wait_for_pull_requests(count):
        team.until(
            lambda: len(hosted.pulls()) == count and all(team.status(pull["number"]) for pull in hosted.pulls()), 3000
        )

    def row(state):
        requests = requests_an_hour()
        seconds = seconds_to_start()
        return [state, f"{seconds:.1f} s", f"{seconds / alone:.2f}", *requests]

    seconds_to_start()  # The worker clones the repository for its first run.
    wait_for_pull_requests(1)
    alone = seconds_to_start()
    before = len(plain_github.exchanges)
    for _ in range(PULL_REQUESTS - 2):
        team.labelled_issue()
    wait_for_pull_requests(PULL_REQUESTS)
    counted = sum(exchange.status != 304 for exchange in plain_github.exchanges[before:])
    rows = [row("All wait for CI")]
    wait_for_pull_requests(PULL_REQUESTS + 1)
    for pull in hosted.pulls():
        hosted.status(hosted.tip(pull["head"]), "test", "success")
    team.until(lambda: all(team.replies(pull["number"]) for pull in hosted.pulls()), 3000)
    time.sleep(30)
    rows.append(row("All wait for a review"))
    print(f"From a label to a draft: {counted / (PULL_REQUESTS - 2):.0f} counted requests")
    figure(
        ["State", "A new run starts after", "Ratio to an idle worker", "Requests an hour", "Of those, counted"], *rows
    )
