"""These start `pawl` without the fork server, which reports an unexpected error itself."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder

SECRET = "hunter2-very-private"


def pawl(folder, *argv, **variables):
    command = [sys.executable, "-m", "pawlwork", *argv]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


@pytest.fixture
def corrupt_journal():
    """A run whose date is a secret, which makes `pawl runs` raise a ValueError that quotes it."""
    summary = {"id": "abc", "workflow": "own", "status": "delivered", "reason": None, "created_at": SECRET}
    Journal(state_folder()).close()
    with closing(sqlite3.connect(state_folder() / "journal.sqlite3")) as database, database:
        database.execute(
            "INSERT INTO runs (id, workflow, state, summary) VALUES ('abc', 'own', '{}', ?)", [json.dumps(summary)]
        )


def test_an_unexpected_error_is_one_masked_line_that_names_debug_mode(corrupt_journal, tmp_path):
    done = pawl(tmp_path, "runs", "--json", MY_TOKEN=SECRET)
    assert done.returncode == 1 and done.stderr == f"pawl: {json.loads(done.stdout)['error']}\n"
    assert "Unexpected error (ValueError: Invalid isoformat string: '[secret]')" in done.stderr
    assert "--debug" in done.stderr and "PAWL_DEBUG=1" in done.stderr


@pytest.mark.parametrize(
    ("argv", "variables"), [(["runs", "--debug"], {}), (["--debug", "runs"], {}), (["runs"], {"PAWL_DEBUG": "1"})]
)
def test_debug_mode_prints_the_traceback_with_secrets_masked(corrupt_journal, tmp_path, argv, variables):
    done = pawl(tmp_path, *argv, MY_TOKEN=SECRET, **variables)
    assert done.returncode == 1 and done.stderr.startswith("Traceback") and "commands/runs.py" in done.stderr
    assert SECRET not in done.stderr and done.stderr.endswith("'[secret]').\n")


def test_debug_mode_shows_where_a_refusal_came_from_and_keeps_its_status_and_json(tmp_path):
    done = pawl(tmp_path, "status", "abc", "--json", "--debug")
    assert done.returncode == 2 and "in find_run" in done.stderr
    assert json.loads(done.stdout)["error"].startswith("No run is called 'abc'")


def test_debug_mode_masks_a_secret_that_was_given_as_a_flag(tmp_path):
    done = pawl(tmp_path, "approve", SECRET, f"--check-env=API_KEY={SECRET}", "--debug")
    assert "PawlError: No run is called '[secret]'" in done.stderr


@pytest.mark.parametrize(("argv", "value"), [(["status", "abc"], "0"), (["status", "--", "--debug"], "")])
def test_debug_mode_is_off_otherwise(tmp_path, argv, value):
    done = pawl(tmp_path, *argv, PAWL_DEBUG=value)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
