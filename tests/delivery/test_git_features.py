"""Runs and verdicts in repositories that use LFS, git-crypt, submodules, signing and gc."""

import hashlib
import os
import subprocess
import tempfile

import pytest

from helpers.git_features import SECRET, all_objects, stored, with_git_crypt, with_lfs
from helpers.installs import INSTALLS
from helpers.project import CHECK, FIXED, FIXING, eventually
from helpers.scripted import shell, steps

PRICES = """import unittest
from calc import add

class Prices(unittest.TestCase):
    def test_sum(self):
        self.assertEqual(add(*map(int, open("data/prices.csv"))), 5)

    def test_other(self):
        pass
"""
WAITING = "touch waiting; while [ ! -e go ]; do sleep 0.05; done; rm waiting go"


def waiting_in(folder, pattern):
    return eventually(lambda: next(folder.glob(f"{pattern}/waiting"), None)).parent


@pytest.mark.real
def test_fault_p1_a_test_that_reads_an_lfs_file_catches_the_break(new_project):
    project = with_lfs(new_project(), "*.csv")
    project.commit({"calc.py": FIXED, "data/prices.csv": "2\n3\n", "test_prices.py": PRICES})
    project.git("checkout", "-qb", "broken")
    project.commit({"calc.py": FIXED.replace("+", "*")})
    result = project.pawl("verify", "--check", "python3 -m unittest -v")
    assert result.json["verdict"] == "fail" and "6 != 5" in result.out


@pytest.mark.real
def test_fault_l1_a_new_secret_is_encrypted_and_can_be_applied(project):
    lines = "".join(f"{SECRET} {number}\n" for number in range(9))
    with_git_crypt(project).commit({"secrets/key": lines})
    work = "cp secrets/key secrets/new; echo more >> secrets/new; sed -i 's/ 1$/ theirs/' secrets/key"
    result = project.with_agent(f"{FIXING}; {work}", check=f"grep -q more secrets/new && {CHECK}")
    assert "secrets/new" in project.delivered(result) and "uncommitted" not in result.err
    assert stored(project, f"{result.json['branch']}:secrets/new").startswith(b"\0GITCRYPT")

    patch = project.root.with_name("change.patch")
    patch.write_text(project.start("diff", "last").wait().out)
    project.git("apply", str(patch))
    assert (project.root / "secrets/new").read_text() == f"{lines}more\n" and SECRET not in patch.read_text()
    project.git("checkout", ".")
    project.git("clean", "-fdq")

    project.write({"secrets/key": lines.replace(" 7\n", " mine\n")})
    (project.root / "secrets/key").chmod(0o600)
    assert project.pawl("apply", "last").code == 0
    assert (project.root / "secrets/new").read_text() == f"{lines}more\n"
    assert (project.root / "secrets/key").read_text() == lines.replace(" 7\n", " mine\n").replace(" 1\n", " theirs\n")
    assert (project.root / "secrets/key").stat().st_mode & 0o777 == 0o600
    assert SECRET.encode() not in all_objects(project)


@pytest.mark.real
def test_fault_l1_in_a_locked_checkout_a_new_secret_is_refused(project):
    with_git_crypt(project).git("crypt", "lock")
    result = project.with_agent(f"{FIXING}; echo {SECRET} > secrets/new", "--max-rounds=1")
    assert result.json["status"] != "delivered" and "git-crypt unlock" in result.err
    assert SECRET.encode() not in all_objects(project)


@pytest.mark.real
def test_fault_l2_verify_stores_no_clear_text_and_sees_no_change(project):
    with_git_crypt(project).commit({"calc.py": FIXED})
    os.utime(project.root / "secrets/key", (1, 1))
    check = f"grep -q clear-text secrets/key && {CHECK}"
    result = project.pawl("verify", "--check", check)
    assert result.json["tree"] == project.git("rev-parse", "HEAD^{tree}").strip()
    assert all(check["passed"] for check in result.json["checks"])
    project.write({"secrets/key": f"{SECRET} 2", "secrets/new": SECRET})
    assert project.pawl("verify", "--check", check).json["verdict"] == "pass"
    assert SECRET.encode() not in all_objects(project)


@pytest.mark.real
@pytest.mark.skipif(not INSTALLS, reason="needs Gitea")
def test_fault_d2_a_large_file_becomes_a_pointer_and_its_object_is_pushed(project, gitea, monkeypatch, new_project):
    monkeypatch.setenv(gitea.variable, gitea.token)
    hosted = with_lfs(project, "*.bin").commit({}).host_on(gitea)
    result = project.with_agent(f"{FIXING}; head -c 20000000 /dev/urandom > big.bin", "--pr")
    pointer = project.delivered(result, "big.bin")
    assert "size 20000000" in pointer and result.json["pushed"], result.err
    colleague = new_project("colleague")
    colleague.git("lfs", "install", "--local", "--skip-repo")
    colleague.git("remote", "add", "origin", hosted.authenticated_url)
    colleague.git("pull", "-q", "origin", result.json["branch"])
    data = (colleague.root / "big.bin").read_bytes()
    assert hashlib.sha256(data).hexdigest() in pointer
    assert project.pawl("apply", "last").code == 0 and (project.root / "big.bin").read_bytes() == data


@pytest.mark.slow
def test_fault_d3_an_edit_in_a_submodule_is_not_called_delivered_and_is_kept(project, new_project, tmp_path):
    project.git("submodule", "add", str(new_project("library").commit({"data": "42"}).root), "lib")
    result = project.commit({}).with_agent(f"{FIXING}; echo 43 > lib/data")
    assert result.outcome == (1, "failed", "left_out") and "lib is a submodule, so the edits in it (data)" in result.err
    assert "kept" in project.pawl("clean").json["worktrees"][result.json["id"]]
    edited = next(tmp_path.glob("state/runs/*/worktree/lib/data"))
    assert edited.read_text() == "43\n" and (project.root / "lib/data").read_text() == "42"
    assert project.pawl("resume", "last").outcome == (1, "failed", "left_out")
    edited.write_text("42")
    assert project.delivered(project.pawl("resume", "last"), "calc.py") == FIXED


@pytest.mark.slow
def test_what_set_up_builds_in_a_submodule_is_no_edit(project, new_project):
    project.git("submodule", "add", str(new_project("library").commit({"data": "42"}).root), "lib")
    result = project.commit({}).with_agent(FIXING, "--setup", "touch lib/built.o")
    assert project.delivered(result, "calc.py") == FIXED


@pytest.mark.slow
@pytest.mark.parametrize(
    "work", ["truncate -s 101M huge", "git init -q huge; touch huge/a", "mkdir .GIT; touch .GIT/a"]
)
def test_a_run_that_lost_part_of_the_work_is_not_delivered(project, work):
    assert project.with_agent(f"{FIXING}; {work}").outcome == (1, "failed", "left_out")


@pytest.mark.slow
def test_the_editor_gets_a_round_to_fix_what_was_left_out(project):
    result = project.with_agent(f"{FIXING}; truncate -s 101M huge; [ $PAWL_ROUND = 1 ] || rm huge")
    assert project.delivered(result, "calc.py") == FIXED


@pytest.mark.slow
def test_fault_d6_a_run_goes_on_after_gc_in_mid_round(project, model, tmp_path):
    model.editor = steps(shell(f"{FIXING}; echo new > new; touch -d 2001-01-01 new calc.py"), shell(WAITING))
    run = project.start("goal", "Make add add", "--check", CHECK, "--no-review", *model.flags, "--json")
    worktree = waiting_in(tmp_path, "state/runs/*/worktree")
    project.git("gc", "--quiet", "--prune=now")
    (worktree / "go").touch()
    assert project.delivered(run.wait(), "new") == "new\n"


@pytest.mark.slow
def test_a_verdict_on_the_working_tree_outlasts_gc(suite, tmp_path):
    source = (suite.root / "calc.py").read_text()
    suite.write({"calc.py": source.replace("a - b", "a + b"), "test_new.py": PRICES, "data/prices.csv": "2\n3\n"})
    check = f"if [ ! -e $XDG_CACHE_HOME/waited -a -e test_new.py ]; then touch $XDG_CACHE_HOME/waited; {WAITING}; fi"
    verify = suite.start("verify", "--check", f"{check}; python3 -m unittest -v", "--json")
    tree = waiting_in(tmp_path, "state/trees/*/tree")
    suite.git("gc", "--quiet", "--prune=now")
    (tree / "go").touch()
    assert verify.wait().code == 0, verify.err
    assert stored(suite, f"{verify.json['tree']}:test_new.py").decode() == PRICES
    assert not suite.git("for-each-ref", "refs/pawl")


@pytest.fixture(params=["ssh", "openpgp"])
def signing_key(request, project, tmp_path, monkeypatch):
    """Sets the project up to sign, and gives the key's name."""
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.format", request.param)
    if request.param == "ssh":
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
        (tmp_path / "signers").write_text(f"me@example.com {(tmp_path / 'key.pub').read_text()}")
        project.git("config", "gpg.ssh.allowedSignersFile", str(tmp_path / "signers"))
        yield str(tmp_path / "key")
        return
    with tempfile.TemporaryDirectory() as home:  # The agent's socket needs a short path.
        monkeypatch.setenv("GNUPGHOME", home)
        command = ["gpg", "--batch", "--passphrase=", "--quick-generate-key", "me@example.com", "ed25519"]
        subprocess.run(command, check=True, capture_output=True)
        yield "me@example.com"
        subprocess.run(["gpgconf", "--kill", "gpg-agent"], check=True)


@pytest.mark.real
def test_fault_d8_commits_on_the_branch_are_signed_or_the_run_stops(project, signing_key):
    project.git("config", "user.signingKey", "no-such-key")
    stopped = project.with_agent(FIXING)
    assert stopped.json["status"] == "stopped" and "cannot sign" in stopped.err
    assert project.git("rev-parse", stopped.json["branch"]) == project.git("rev-parse", "main")
    project.git("config", "user.signingKey", signing_key)
    assert project.delivered(project.pawl("resume", "last"), "calc.py") == FIXED
    project.git("verify-commit", stopped.json["branch"])

    unfinished = project.with_agent("touch attempt", "--max-rounds=1").json["branch"]
    assert project.git("log", "-1", "--format=%G? %s", unfinished).startswith("G Unfinished")


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none", "--sparse"], []])
def test_a_run_works_in_a_shallow_a_partial_and_a_linked_checkout(project, options):
    project.commit({"deep/a": "a\n"}).git("config", "uploadpack.allowFilter", "true")
    other = project.root.with_name("other")
    if options:
        project.git("clone", "-q", *options, project.root.as_uri(), str(other))
    else:
        project.git("worktree", "add", "-qb", "linked", str(other))
    project.root = other
    result = project.with_agent(f"{FIXING}; echo b >> deep/a", check=f"grep -q a deep/a && {CHECK}")
    assert project.delivered(result, "deep/a") == "a\nb\n"
    assert project.pawl("apply", "last").code == 0 and (other / "deep/a").read_text() == "a\nb\n"
    assert project.pawl("verify", "--base", "HEAD", "--check", CHECK).json["verdict"] == "pass"


@pytest.mark.real
def test_a_run_in_a_linked_checkout_adds_an_lfs_pattern_and_is_applied(project):
    with_lfs(project, "*.csv").commit({"a.csv": "1\n"})
    project.git("worktree", "add", "-qb", "linked", str(project.root.with_name("linked")))
    project.root = project.root.with_name("linked")
    work = "echo '*.bin filter=lfs -text' > deep/.gitattributes; echo data > deep/b.bin; echo 2 >> a.csv"
    result = project.with_agent(f"{FIXING}; mkdir deep; {work}", check=f"grep -qx data deep/b.bin && {CHECK}")
    assert project.delivered(result, "deep/b.bin").startswith("version https://git-lfs")
    project.write({"a.csv": "0\n1\n"})
    assert project.pawl("apply", "last").code == 0
    assert [(project.root / name).read_text() for name in ("a.csv", "deep/b.bin")] == ["0\n1\n2\n", "data\n"]
