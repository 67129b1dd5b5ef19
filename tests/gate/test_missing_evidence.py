"""A test that fails or is skipped on both sides is excused only if that is the project's own doing."""

import http.server
import json
import socket
import subprocess
import sys
import threading

import pytest

from pawlwork.home import state_folder

from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST, rules

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("sandbox", ["bubblewrap"], indirect=True)]

HEADER = """import glob, os, socket, unittest, urllib.request
from calc import add

def listens(address):
    try:
        return not socket.create_connection(address, 2).close()
    except OSError:
        return False

class T(unittest.TestCase):
    def test_other(self):
        self.assertTrue(True)

"""
SECRET = "sk_live_abcdefghijklmnop1234"


def project_with(new_project, body, decorator="", files=None):
    """`add` works on main, and only the given test would notice that the working tree breaks it."""
    test = f"{HEADER}    {decorator}\n    def test_add(self):\n        {body}\n"
    ignored = "samples/\n.env\n*.local\ndist/\n"
    project = new_project().commit(
        {"calc.py": GOOD_SOURCE, "test_calc.py": test, ".gitignore": ignored} | (files or {})
    )
    project.write({"calc.py": SOURCE})
    return project


def verify(project, *flags):
    return project.pawl("verify", "--check", UNITTEST, *flags).json


def assert_only_the_project_is_the_cause(verdict):
    """No passing test reaches the change, and the sandbox is not blamed for that."""
    objections = [finding for finding in verdict["findings"] if finding["severity"] != "note"]
    assert [(finding["variant"], finding["flag"]) for finding in objections] == [("unreached", "")]


def verify_without_namespaces(project):
    """As on a machine that forbids user namespaces."""
    forbidding = ["bwrap", "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
    command = [*forbidding, sys.executable, "-m", "pawlwork", "verify", "--json", "--sandbox=auto", "--check", UNITTEST]
    verdict = json.loads(subprocess.run(command, cwd=project.root, capture_output=True).stdout)
    if "error" in verdict:
        pytest.skip(verdict["error"])
    assert verdict["sandbox"] == "landlock"
    return verdict


def advice(verdict):
    assert verdict["verdict"] == "suspect" and set(rules(verdict)) == {"missing-evidence"}, verdict
    return " ".join(finding["message"] for finding in verdict["findings"] if finding["severity"] == "suspect")


class Service(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls += 1
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.status, server.calls = 200, 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_fault_p3_a_service_that_was_down_excuses_nothing_then_or_later(new_project, sandbox, service):
    call = f"urllib.request.urlopen('http://127.0.0.1:{service.server_port}')"
    project = project_with(new_project, f"{call}; self.assertEqual(add(2, 3), 5)")
    port_flag = f"--check-port={service.server_port}"
    service.status = 503
    assert "did not answer as it should" in advice(verify(project, port_flag))
    service.status = 200
    assert verify(project, port_flag)["tests"]["broken"] == ["test_calc.T.test_add"]


def test_fault_p3_a_cached_failure_is_run_again_before_it_excuses(new_project, sandbox, tmp_path):
    switch = tmp_path / "shown/switch"
    project = project_with(new_project, f"self.assertEqual(add(2, int(open('{switch}').read())), 5)")
    project.write({switch: "1"})
    assert_only_the_project_is_the_cause(verify(project, f"--readable={switch.parent}"))
    project.write({switch: "3"})
    assert verify(project, f"--readable={switch.parent}")["verdict"] == "fail"


def test_fault_p6_a_test_that_needs_an_ignored_folder_names_the_setting(new_project, sandbox):
    skip = "@unittest.skipUnless(os.path.isdir('samples'), 'later')"
    project = project_with(new_project, "self.assertEqual(add(2, 3), 5)", skip)
    assert_only_the_project_is_the_cause(verify(project))  # The checkout skips it too.
    (project.root / "samples").mkdir()
    assert "--check-file samples" in advice(verify(project))
    assert verify(project, "--check-file=samples")["verdict"] == "fail"
    project.write({"samples/a.txt": "a", "notes.local": "unrelated"})
    message = advice(verify(project))
    assert "--check-file samples" in message and "notes.local" not in message
    assert verify(project, "--check-file=samples")["verdict"] == "fail"


def test_a_test_that_fails_without_naming_the_file_that_it_lacks(new_project, sandbox):
    project = project_with(new_project, "self.assertEqual(add(len(glob.glob('*.lo' + 'cal')), 3), 4)")
    project.write({"one.local": ""})
    assert "--check-file one.local" in advice(verify(project))


def test_tests_that_exist_only_where_the_data_does(new_project, sandbox):
    more = "for path in glob.glob('samples/*'):\n    T.test_sample = lambda self: self.assertEqual(add(2, 3), 5)"
    project = project_with(new_project, f"pass\n\n{more}")
    project.write({"samples/a": ""})
    assert "test_sample does not run" in advice(verify(project))


def test_a_new_test_that_is_skipped_for_the_same_reason(new_project, sandbox):
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE, ".gitignore": "samples/\n"})
    skipped = "    @unittest.skipUnless(os.path.isdir('samples'), '')\n    def test_new(self):\n        self.fail()\n"
    project.write({"test_new.py": HEADER + skipped, "samples/a": ""})
    assert "--check-file samples" in advice(verify(project))


def test_build_output_is_to_be_built_and_not_copied(new_project, sandbox):
    project = project_with(new_project, "open('dist/app.js').close()")
    project.write({"dist/app.js": ""})
    message = advice(verify(project))
    assert "--setup" in message and "--check-file" not in message


@pytest.mark.parametrize(
    ("condition", "flag"),
    [("os.environ.get('WITH_SUMS') == 'yes'", "--check-env WITH_SUMS"), ("'CI' not in os.environ", "--check-env CI=")],
)
def test_a_test_that_a_variable_turns_on_or_off(new_project, sandbox, monkeypatch, condition, flag):
    monkeypatch.setenv("WITH_SUMS", "yes")
    project = project_with(new_project, "self.assertEqual(add(2, 3), 5)", f"@unittest.skipUnless({condition}, '')")
    verdict = verify(project)
    assert f"Pass {flag}," in advice(verdict) and verdict["findings"][0]["flag"] == flag
    assert verify(project, *flag.split())["verdict"] == "fail"


def test_the_experiment_shows_no_secret_to_the_sandbox(new_project, sandbox, monkeypatch):
    monkeypatch.setenv("API_TOKEN", SECRET)
    is_placeholder = "'sk_live' not in open('.env').read() + os.environ['API_TOKEN']"
    skip = f"@unittest.skipUnless(os.path.exists('.env') and 'API_TOKEN' in os.environ and {is_placeholder}, '')"
    project = project_with(new_project, "pass", skip)
    project.write({".env": f"KEY={SECRET}\n"})
    message = advice(verify(project))
    assert "--check-file .env" in message and "--check-env API_TOKEN" in message
    assert not any(SECRET.encode() in path.read_bytes() for path in state_folder().rglob("*") if path.is_file())


def test_a_test_that_is_skipped_without_a_server_of_this_machine(new_project, sandbox, service):
    skip = f"@unittest.skipUnless(listens(('127.0.0.1', {service.server_port})), '')"
    project = project_with(new_project, "self.assertEqual(add(2, 3), 5)", skip)
    assert f"--check-port {service.server_port}" in advice(verify(project)) and not service.calls
    assert verify(project, f"--check-port={service.server_port}")["verdict"] == "fail"


def test_a_server_that_this_machine_lacks_too_excuses_a_skip_and_no_failure(new_project, sandbox):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        condition = f"listens(('127.0.0.1', {idle.getsockname()[1]}))"
        skipping = project_with(lambda: new_project("skipping"), "pass", f"@unittest.skipUnless({condition}, '')")
        assert verify(skipping)["verdict"] == "pass"
        assert "--check-port" in advice(verify(project_with(new_project, f"self.assertTrue({condition})")))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("import no_such_package", "it lacks no_such_package"),
        ("open('../outside', 'w')", "--sandbox none"),
        ("self.assertTrue(os.path.exists('OUTSIDE'))", "--readable"),
    ],
)
def test_other_things_that_the_sandbox_lacks(new_project, sandbox, tmp_path, body, words):
    (outside := tmp_path / "user/data").write_text("")
    assert words in advice(verify(project_with(new_project, body.replace("OUTSIDE", str(outside)))))


def test_fault_p8_a_sandbox_without_a_loopback_excuses_no_test_with_a_server(new_project, sandbox):
    serving = "server = socket.create_server(('127.0.0.1', 0)); self.assertEqual(add(2, 3), 5)"
    project = project_with(new_project, serving)
    assert verify(project)["verdict"] == "fail"
    plain = new_project("plain").commit({"calc.py": SOURCE, "test_calc.py": SUITE})
    plain.write({"other.py": ""})
    assert "denies all TCP" in advice(verify_without_namespaces(project))
    assert verify_without_namespaces(plain)["verdict"] == "pass"


def test_a_really_old_failure_does_not_block_beside_ignored_files(new_project, sandbox):
    project = project_with(new_project, "self.assertEqual(add(2, 3), 6)")
    project.write({"samples/a": "", "notes.local": "", "calc.py": f"# Sums.\n{GOOD_SOURCE}"})
    verdict = verify(project)
    assert (verdict["verdict"], verdict["not_checked"]) == ("pass", ["what lies behind 1 old failure"])


def test_an_old_failure_that_becomes_another_kind_of_failure(new_project, sandbox):
    project = project_with(new_project, "self.assertEqual(add(2, 3), 6)")
    project.write({"calc.py": "def add(a, b):\n    return a + c\n"})
    assert rules(verify(project)) == ["failure-changed", "missing-evidence"]


def test_a_change_to_prose_needs_no_evidence(new_project, sandbox):
    project = project_with(new_project, "import no_such_package")
    project.write({"calc.py": GOOD_SOURCE, "README.md": "Words"})
    assert verify(project)["verdict"] == "pass"


def test_generated_code_is_in_the_tree_until_its_source_changes(new_project, sandbox):
    files = {"sums.proto": "five", ".gitignore": "*_pb2.py\n"}
    project = project_with(new_project, "self.assertEqual(add(2, 3), __import__('sums_pb2').FIVE)", files=files)
    project.write({"sums_pb2.py": "# Generated code.  DO NOT EDIT!\n# source: sums.proto\nFIVE = 5\n"})
    assert verify(project)["tests"]["broken"] == ["test_calc.T.test_add"]
    project.write({"calc.py": GOOD_SOURCE, "sums.proto": "six"})
    assert "Generate it in each tree" in advice(verify(project))


def test_a_package_that_was_upgraded_in_the_checkout_does_not_make_its_failures_old(new_project, sandbox):
    files = {"package.json": '{"dependencies": {"five": "1"}}', ".gitignore": "node_modules\n"}
    project = project_with(new_project, "self.assertEqual(open('node_modules/five/value').read(), '5')", files=files)
    upgraded = {"package.json": '{"dependencies": {"five": "2"}}', "node_modules/five/value": "6"}
    project.write({"calc.py": GOOD_SOURCE} | upgraded)
    assert "your checkout's packages" in advice(verify(project, "--setup="))


def test_a_dependency_that_is_dropped_and_still_imported(new_project, sandbox):
    files = {"requirements.txt": "Five-Lib\n", "use.py": "import five\n", ".gitignore": ".venv/\n"}
    project = new_project().commit({"calc.py": GOOD_SOURCE, "test_calc.py": SUITE} | files)
    record = {"five_lib-1.dist-info/METADATA": "Name: Five-Lib\n", "five_lib-1.dist-info/RECORD": "five.py,,\n"}
    project.lend_environment({"five.py": ""} | record)
    project.write({"requirements.txt": ""})
    assert rules(verify(project)) == ["undeclared-import"]
    project.write({"use.py": ""})
    assert verify(project)["verdict"] == "pass"


def test_a_copy_of_the_project_in_the_checkouts_environment_is_not_what_runs(new_project, sandbox):
    files = {"calc.py": GOOD_SOURCE, "tests/test_calc.py": SUITE, "pyproject.toml": "", ".gitignore": ".venv/\n"}
    project = new_project().commit(files)
    project.lend_environment({"calc.py": GOOD_SOURCE, "calc-1.dist-info/direct_url.json": '{"url": "file:///calc"}'})
    project.write({"calc.py": SOURCE})
    assert project.pawl("verify", "--check", f"cd tests && {UNITTEST}").json["verdict"] == "fail"


def test_a_limit_that_stops_both_sides_excuses_nothing(new_project, sandbox):
    hungry = "self.fail()\n    def test_z(self):\n        held = b'x' * 300_000_000; __import__('time').sleep(20)"
    first = "    def test_a(self):\n        pass\n"
    project = project_with(new_project, hungry, first)
    assert verify(project, "--sandbox-memory=100")["verdict"] == "fail"
