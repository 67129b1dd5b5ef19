"""A user's repository, and `pawl` run inside it."""

import json
import os
import secrets
import signal
import subprocess
import time
import venv
from contextlib import suppress
from pathlib import Path

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
CHECK = "python3 -S check.py"
CHECK_SCRIPT = "from calc import add\n\nassert add(2, 3) == 5, f'2 + 3 gave {add(2, 3)}'\n"
FIXING = "sed -i.bak 's/a - b/a + b/' calc.py && rm calc.py.bak"


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def processes_with(marker):
    """Where there is no /proc, this finds none."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [line] if marker in (line := path.read_text(errors="replace")) else []
    return found


class Pawl:
    """One `pawl` process."""

    def __init__(self, ask, argv, cwd, streams):
        self._ask, self._streams, self.code = ask, streams, None
        self.pid = ask({"argv": list(map(str, argv)), "cwd": str(cwd), "env": dict(os.environ), "streams": streams})

    def poll(self):
        if self.code is None:
            self.code = self._ask(self.pid)
        return self.code

    def wait(self):
        eventually(lambda: self.poll() is not None, 900)
        assert self.code != 70, self.err  # It crashed.
        return self

    def kill(self, number=signal.SIGKILL):
        if self.poll() is None:
            os.kill(self.pid, number)
        return self.wait()

    def _read(self, index):
        path = Path(self._streams[index])
        return path.read_text(errors="replace") if path.is_file() else ""

    @property
    def out(self):
        return self._read(1)

    @property
    def err(self):
        return self._read(2)

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def outcome(self):
        return self.code, self.json["status"], self.json["reason"]


class Project:
    def __init__(self, root, ask, scratch, init_options):
        self.root, self._ask, self._scratch, self.started = root, ask, scratch, []
        root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", "--template=", *init_options)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
        done = subprocess.run(["git", *identity, *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            if path.read_bytes().startswith(b"#!"):
                path.chmod(0o755)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change", "--no-verify")
        return self

    def host_on(self, forge):
        """Make a repository on the forge that has this one's history, as `origin`."""
        hosted = forge.repository(f"app-{secrets.token_hex(4)}")
        self.git("remote", "add", "origin", hosted.url)
        self.git("push", "-q", hosted.authenticated_url, "main")
        return hosted

    def push_as_a_colleague(self, hosted, branch, files):
        colleague = Project(self._scratch / f"colleague-{secrets.token_hex(4)}", None, None, ())
        colleague.git("pull", "-q", hosted.authenticated_url, branch)
        colleague.commit(files).git("push", "-q", hosted.authenticated_url, f"HEAD:{branch}")
        return colleague.git("rev-parse", "HEAD").strip()

    def lend_environment(self, packages):
        """Make the checkout's `.venv`, with these files in its folder of packages, which is returned."""
        venv.create(self.root / ".venv", symlinks=True)
        folder = next((self.root / ".venv").glob("lib/*/site-packages"))
        self.write({folder / name: text for name, text in packages.items()})
        return folder

    def start(self, *argv, cwd=None, terminal=None, stdin=None):
        stem = self._scratch / f"{id(self)}-{len(self.started)}"
        streams = [terminal or os.devnull, f"{stem}.out", terminal or f"{stem}.err"]
        if stdin is not None:
            streams[0] = f"{stem}.in"
            Path(streams[0]).write_text(stdin)
        self.started.append(Pawl(self._ask, argv, cwd or self.root, streams))
        return self.started[-1]

    def pawl(self, *argv, cwd=None):
        return self.start(*argv, "--json", cwd=cwd).wait()

    def goal(self, *flags, check=CHECK, **options):
        return self.pawl("goal", "Make add add", "--check", check, *flags, **options)

    def run(self, *flags):
        return self.pawl("run", "Make add add", "--check", CHECK, *flags)

    def with_agent(self, command, *flags, **options):
        return self.goal("--agent", f"cmd:{command}", "--no-review", *flags, **options)

    def delivered(self, result, path=None):
        """A file on the result's branch, or the names of all of them."""
        assert result.outcome == (0, "delivered", None), result.err
        branch = result.json["branch"]
        return (
            self.git("show", f"{branch}:{path}") if path else self.git("ls-tree", "-r", "--name-only", branch).split()
        )

    def events(self, tag):
        return [event for event in self.pawl("logs", "last").json if event["type"].startswith(tag)]
