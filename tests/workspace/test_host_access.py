"""Variables, ignored files and ports of the host that checks may use, and the hints that name those settings."""

import socket
import socketserver
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from pawlwork.workspace.host_access import HostAccess

from helpers.project import FIXING
from helpers.scripted import call, plan, shell, steps
from helpers.suites import SOURCE, SUITE, UNITTEST

PASSWORD, TOKEN = "pw-0123456789", "sk_live_abcdefghijklmnop1234"
SCRIPT_WITH_NEEDS = """import os, socket, sys

print(os.environ["DB_PASSWORD"], open(".env.local").read())
for host in ("127.0.0.1", "localhost"):
    with socket.create_connection((host, int(sys.argv[1]))) as server:
        server.sendall(b"x" * 500_000)
        server.shutdown(socket.SHUT_WR)
        assert server.makefile().read() == "500000"
"""


class ByteCounter(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(str(len(self.rfile.read())).encode())


@pytest.fixture
def port():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), ByteCounter) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.fixture
def needy(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    project.commit({".gitignore": "*.local\n", "needy.py": SCRIPT_WITH_NEEDS}).write(
        {".env.local": f'export STRIPE="{TOKEN}"\r\n'}
    )
    return project


def access_flags(port):
    return ["--check-env=DB_PASSWORD", "--check-file=.env.local", f"--check-port={port}"]


@pytest.mark.slow
def test_each_failure_names_the_setting_that_fixes_it(needy, sandbox, port):
    flags = ["--check", f"python3 -S needy.py {port}", "--require=green"]
    for flag, words in zip(
        access_flags(port), ["--check-env DB_PASSWORD", "--check-file .env.local", "--check-port"], strict=True
    ):
        (hint,) = [finding for finding in needy.pawl("verify", *flags).json["findings"] if finding["rule"] == "sandbox"]
        assert words in hint["message"]
        flags.append(flag)
    assert needy.pawl("verify", *flags).code == 0


@pytest.mark.slow
def test_only_checks_and_the_editors_commands_get_host_access_and_no_record_holds_it(needy, model, port, tmp_path):
    check = f"python3 -S needy.py {port}"
    other_port = f"python3 -S -c \"import socket; socket.create_connection(('127.0.0.1', {model.server_port}))\""
    model.editor = steps(shell(f"{check} && {FIXING}"), call("read_file", path=".env.local"), shell(other_port))
    setup = 'test -z "$DB_PASSWORD" && test ! -e .env.local'
    result = needy.goal(*model.flags, *access_flags(port), "--setup", setup, check=check)
    ran, read, refused = model.results()
    assert ran.startswith('[secret] export STRIPE="[secret]"') and ran.endswith("[exit status 0]")
    assert "does not exist" in read and ("Refused" in refused or result.json["verdict"]["sandbox"] != "bubblewrap")
    assert needy.delivered(result) == [".gitignore", "calc.py", "check.py", "needy.py"]
    records = b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())
    assert PASSWORD.encode() not in records and TOKEN.encode() not in records


def test_a_secret_from_check_files_that_is_copied_into_the_change_is_not_delivered(needy):
    result = needy.with_agent("cp .env.local settings", "--check-file=.env.local", "--max-rounds=1", check="true")
    assert result.code == 1 and result.json["verdict"]["findings"][0]["rule"] == "lent-secret"


@pytest.mark.slow
def test_a_plans_commands_get_nothing_before_approval_and_written_values_stay_whole(needy, model):
    url = "postgres://app:devpass123@localhost/db"
    model.planner = plan(criteria=[{"text": "It connects", "check": "echo $URL | grep :devpass12.@"}])
    (criterion,) = needy.run(*model.flags, f"--check-env=URL={url}").json["plans"][0]["criteria"]
    assert not criterion["passes_on_base"]
    assert needy.pawl("resume", "last", "--check-file=calc.py").code == 3
    assert needy.pawl("approve", "last").code == 2
    done = needy.pawl("resume", "last", "--check-file=.env.local")
    assert "calc.py" in needy.delivered(done) and done.json["criteria"][0]["passes_on_base"]


@pytest.mark.slow
def test_a_failed_run_names_the_setting_and_a_resume_takes_it(needy):
    check = 'echo "error: DB_PASSWORD is not set"; test -n "$DB_PASSWORD"'
    failed = needy.with_agent("touch a", "--max-rounds=1", check=check)
    assert "--check-env DB_PASSWORD" in failed.json["message"]
    assert f"pawl resume {failed.json['id']} --check-env DB_PASSWORD" in needy.start("status", "last").wait().out
    assert needy.pawl("resume", "last", "--check-env=DB_PASSWORD=test").code == 0


def test_tests_that_skip_for_a_missing_variable_are_counted_and_explained(needy):
    skipping = SUITE.replace("    def test_add", '    @unittest.skip("DB_PASSWORD is not set")\n    def test_add')
    needy.commit({"calc.py": SOURCE, "test_calc.py": skipping})
    output = needy.start("verify", "--check", UNITTEST).wait().out
    assert "3 tests, 1 skipped" in output and "--check-env DB_PASSWORD" in output


def test_bad_host_access_stops_the_run_before_any_call(needy, model):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        for flag, words in {
            "--check-env=UNSET": "UNSET is not set",
            "--check-env=not a name": "expected NAME",
            "--check-file=absent.local": "is not in",
            "--check-file=calc.py": "does not ignore",
            "--check-file=../x": "inside the repository",
            "--check-port=80": "1024",
            f"--check-port={idle.getsockname()[1]}": "Nothing listens",
        }.items():
            result = needy.goal(*model.flags, flag)
            assert result.code == 2 and words in result.err and not model.requests


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", "--check-port 6379"),
        ('connection to server at "localhost" (::1), port 5432 failed: Connection refused', "--check-port 5432"),
        ("getaddrinfo EAI_AGAIN example.com", "--network"),
        ("KeyError: STRIPE", "--check-file .env.local"),
        ("No such file or directory: OUTSIDE", "--readable"),
        ("No such file or directory: missing.local\nKeyError: UNKNOWN\nexpected DB_PASSWORD=1, got 2", None),
    ],
)
@pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)
def test_hints(needy, sandbox, tmp_path, output, advice):
    needy.commit({"output": output.replace("OUTSIDE", str(Path(tmp_path, "user/key"))), "../user/key": ""})
    findings = needy.pawl("verify", "--check", "cat output; false", "--require=green").json["findings"]
    hints = [finding["message"] for finding in findings if finding["rule"] == "sandbox"]
    assert [advice in hint for hint in hints] == ([True] if advice else [])


def test_git_is_not_asked_where_there_is_no_secret():
    repository = Mock()
    access = HostAccess.from_settings(repository, "base", ["MODE=test"], [], [])
    assert (access.variables, access.secrets, repository.mock_calls) == ({"MODE": "test"}, [], [])
