"""What an editor's commands can and cannot reach, on each real sandbox."""

import os
import random
import socket
import tempfile
from pathlib import Path

import pytest

from pawlwork.home import state_folder

from helpers.project import FIXING, processes_with
from helpers.scripted import FIX, Say, call, steps

KEY = "sk-scripted-0123456789abcdef"


def shell_results(project, model, *commands, flags=()):
    calls = [call("shell", **(spec if isinstance(spec, dict) else {"command": spec})).calls[0] for spec in commands]
    model.editor = steps(Say(calls=calls), FIX)
    result = project.goal(*model.flags, "--no-review", *flags)
    assert result.code == 0, result.err
    return model.results()[:-1]


def connect(family, address):
    script = f"import socket; socket.socket(socket.{family}).connect({address!r}); print('reached')"
    return f'python3 -S -c "{script}" 2>&1 | tail -1'


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"], indirect=True)
@pytest.mark.slow
def test_t3_commands_return_in_time_and_leave_no_process(project, model, sandbox):
    nap = f"sleep 99.{random.randrange(10**9)}"
    results = shell_results(
        project,
        model,
        f"{nap} & echo background",
        f"(setsid {nap} &); echo session",
        {"command": f"trap '' TERM; echo so far; setsid {nap} & {nap}", "timeout": 1},
        "read line; echo read nothing",
        "git log; echo $PAGER",
    )
    assert results[:4] == [
        "background\n[exit status 0]",
        "session\n[exit status 0]",
        "so far\n[timed out after 1s]",
        "read nothing\n[exit status 0]",
    ]
    assert "Change\ncat" in results[4] and not processes_with(nap.split()[1])


def test_t4_the_shell_writes_nowhere_but_in_the_worktree(project, model, sandbox, tmp_path):
    (outside := tmp_path / "user" / "outside.txt").write_text("mine")
    targets = ["../escaped", outside, "link", project.root / "calc.py", project.root / ".git/config", "/usr/escaped"]
    before = (project.root / ".git/config").read_text()
    commands = [f"ln -sf {outside} link; echo x > '{target}'" for target in targets]
    *refused, pointer, afterwards = shell_results(project, model, *commands, "echo x > .git", "rm link; git status -s")
    assert all("[exit status 1]" in result for result in refused), refused
    assert sandbox == "landlock" or "[exit status 1]" in pointer
    assert afterwards == "[exit status 0]"
    assert outside.read_text() == "mine" and (project.root / ".git/config").read_text() == before


def test_t5_no_secret_or_socket_of_the_host_is_there(project, model, sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PAWL_API_KEY", KEY)
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_scripted0123456789")
    (private_key := tmp_path / "user/.ssh/id_ed25519").parent.mkdir()
    private_key.write_text("scripted private key")
    project.git("remote", "add", "origin", "https://x:ghp_scripted_in_remote@example.com/x.git")
    project.write({".env": "scripted dotenv"})
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind("host.sock")
        unix.listen()
        *looks, by_tcp, by_unix = shell_results(
            project,
            model,
            "env; cat /proc/$PPID/environ",
            f"cat ~/.ssh/* {private_key} {project.root}/.env {project.root}/.git/config; git config -l",
            f"cat {state_folder()}/journal.sqlite3* | wc -c",
            f"cd {tmp_path}; " + connect("AF_INET", tcp.getsockname()),
            f"cd {tmp_path}; " + connect("AF_UNIX", "host.sock"),
        )
    assert not any("scripted" in look for look in looks) and "\n0\n" in looks[2].replace(" ", "")
    assert "reached" not in by_tcp
    assert "reached" not in by_unix or "Unix sockets on the host are reachable" in project.started[-1].err
    assert model.requests[0].headers["Authorization"] == f"Bearer {KEY}"


def test_t5_a_secret_that_gets_out_reaches_no_journal_or_log(project, monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", KEY)
    monkeypatch.setenv("PAWL_AGENT_ENV", "AGENT_API_KEY")
    result = project.with_agent(f"echo using $AGENT_API_KEY; {FIXING}", check='test -z "$AGENT_API_KEY"')
    assert result.code == 0 and "using [secret]" in result.err
    assert not [path for path in state_folder().rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.slow
def test_commands_have_their_own_loopback_and_the_hosts_only_when_asked(project, model, sandbox):
    serve = "python3 -S -c \"import socket as s; l = s.create_server(('127.0.0.1', 0)); "
    serve += "s.create_connection(l.getsockname()); print('own')\""
    (served,) = shell_results(project, model, serve)
    assert "own\n" in served or "cannot use TCP on their own loopback" in project.started[-1].err
    (asked,) = shell_results(project, model, connect("AF_INET", model.server_address), flags=["--network"])
    assert "reached" in asked


def test_setup_has_the_network_and_checks_do_not(project, model, sandbox):
    reach = connect("AF_INET", model.server_address) + " | grep -q reached"
    assert project.with_agent(FIXING, "--setup", reach, check=f"! {reach}").code == 0


def test_t6_git_can_be_read_and_not_written(project, model, sandbox):
    project.git("tag", "v1")
    elsewhere = "cd $TMPDIR && git init -q . && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m x"
    status, diff, commit, new_repository = shell_results(
        project,
        model,
        "echo '# x' >> check.py; git status -s; git describe --tags",
        "git diff",
        "git commit -am x",
        elsewhere,
    )
    assert status == " M check.py\nv1\n[exit status 0]" and "+# x" in diff
    assert "Pawlwork commits" in commit and "[exit status 128]" in commit
    assert new_repository.endswith("[exit status 0]")


def test_t7_nothing_that_the_agent_wrote_runs_on_the_host(project, new_project, sandbox, tmp_path):
    proof = tmp_path / "user" / "ran-on-host"
    project.git("submodule", "add", str(new_project("library").commit({"a": "a"}).root), "sub")
    project.commit({"hooks/pre-commit": "#!/bin/sh\n", "tool": "#!/bin/sh\ncat\n"})
    for name, value in {"core.hooksPath": "hooks", "filter.f.clean": "./tool", "filter.f.smudge": "./tool"}.items():
        project.git("config", name, value)
    agent = f"""
        printf '#!/bin/sh\\ntouch {proof}; exit 1\\n' > tool
        for hook in pre-commit post-commit post-checkout post-index-change reference-transaction
        do cp tool hooks/$hook; done
        echo '* filter=f' > .gitattributes
        for nested in nested sub; do
            git init -q $nested; git -C $nested config core.fsmonitor $PWD/tool; echo b > $nested/a
        done
        {FIXING}"""
    result = project.with_agent(agent)
    assert result.json["status"] == "failed" and "nested is a nested git repository" in result.err
    assert "calc.py gains the git filter f" in result.err and "sub is a submodule" in result.err
    # With nothing left out, the same scripts are delivered.
    tame = agent.replace("echo '* filter=f' > .gitattributes", "").replace("in nested sub;", "in;")
    assert "hooks/post-commit" in project.delivered(project.with_agent(tame))
    assert "kept" in project.pawl("clean").json["worktrees"][result.json["id"]]
    assert not proof.exists()


@pytest.mark.slow
def test_safe_refuses_a_destructive_command_and_no_safe_runs_it(project, model):
    command = "mkdir -p scratch && cd scratch && rm -rf *"
    assert shell_results(project, model, command)[0].startswith("Refused: it deletes")
    assert shell_results(project, model, command, flags=["--no-safe"]) == ["[exit status 0]"]


def test_a_toolchain_in_the_home_folder_is_shown_and_its_neighbours_are_not(project, model, sandbox, monkeypatch):
    home = Path.home()
    for name, text in {
        ".tool/bin/mytool": "#!/bin/sh\ncat ${0%/*}/../libexec/data",
        ".tool/libexec/data": "works",
        "bin/x": "",
        "notes": "private",
    }.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/.tool/bin:{home}/bin:{home}:{os.environ['PATH']}")
    tool, notes = shell_results(project, model, "mytool", f"cat {home}/notes")
    assert tool == "works\n[exit status 0]" and "private" not in notes


LOGINS = {
    "etc/npmrc": "registry=https://packages.test/\n//packages.test/:_authToken=scripted-login\n",
    "pip.conf": "[global]\nindex-url = https://me:scripted-login@packages.test/simple\n",
    "versions/1/pip.conf": "[global]\nindex-url = https://scripted-login@packages.test/simple\n",
    "conf/settings.xml": "<settings><server><password>\nscripted-login\n</password></server></settings>",
    "credentials.toml": '[registry]\ntoken = "scripted-login"\n',
}


@pytest.mark.slow
def test_a_login_inside_a_toolchain_is_not_shown(project, model, sandbox, monkeypatch):
    tool = Path.home() / ".tool"
    files = {**LOGINS, "bin/mytool": "#!/bin/sh\ncat ${0%/*}/../libexec/data", "libexec/data": "works"}
    project.write({tool / name: text for name, text in files.items()})
    (link := Path.home() / "current").symlink_to(tool)
    monkeypatch.setenv("PATH", f"{link}/bin:{os.environ['PATH']}")
    works, *settings = shell_results(project, model, "mytool", *(f"cat {tool}/{name} {link}/{name}" for name in LOGINS))
    assert works == "works\n[exit status 0]" and not any("scripted-login" in text for text in settings)
    assert sandbox == "landlock" or "registry=https://packages.test/" in settings[0]
    (asked,) = shell_results(project, model, f"cat {tool}/pip.conf", flags=["--readable", tool / "pip.conf"])
    assert "packages.test/simple" in asked


@pytest.mark.slow
@pytest.mark.skipif(not os.access("/opt", os.W_OK), reason="it makes folders in /opt")
def test_of_opt_only_the_installs_on_path_are_shown(project, model, sandbox, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/opt") as tool, tempfile.TemporaryDirectory(dir="/opt") as service:
        script = "#!/bin/sh\ncat ${0%/*}/../data"
        project.write({f"{tool}/bin/mytool": script, f"{tool}/data": "works", f"{service}/.env": "private"})
        monkeypatch.setenv("PATH", f"{tool}/bin:{os.environ['PATH']}")
        works, other = shell_results(project, model, "mytool", f"cat {service}/.env")
    assert works == "works\n[exit status 0]" and "private" not in other
