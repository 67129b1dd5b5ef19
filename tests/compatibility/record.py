"""Records what a release stores, as an archive that test_releases.py opens with today's code.

Usage, from the tests folder: python -m compatibility.record PATH/TO/THE/RELEASE/bin/pawl compatibility/NAME.tar.gz
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from compatibility import archive
from helpers.embedder import ScriptedEmbedder
from helpers.help_centre import ANSWERING, PAGES
from helpers.project import Project
from helpers.scripted import ScriptedModel, by_round, together, write
from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST

TRIPLE_AND_EXPECT_IT = together(
    write("calc.py", GOOD_SOURCE.replace("a * 2", "a * 3")),
    write("test_calc.py", SUITE.replace("8)", "12)")),
)


class Recorder:
    def __init__(self, executable, root, model, embedder):
        self.executable = executable
        self.root = root
        self.model = model
        self.embedder = embedder
        self.project = Project(root / "project", None, None, ())
        self.project.commit({"calc.py": SOURCE, "test_calc.py": SUITE})

    def pawl(self, *arguments, exit_status):
        environment = {
            "PATH": os.pathsep.join(["/usr/local/bin", "/usr/bin", "/bin"]),
            "LANG": "C.UTF-8",
            "HOME": str(self.root / "user"),
            "PAWL_HOME": str(self.root / "state"),
            "PAWL_MODEL": "scripted",
            "PAWL_BASE_URL": self.model.url,
            "PAWL_KB_EMBEDDER": "scripted",
            "PAWL_KB_EMBEDDER_URL": self.embedder.url,
            "PAWL_RERUNS": "0",
        }
        command = [self.executable, *arguments, "--json"]
        done = subprocess.run(command, cwd=self.project.root, env=environment, capture_output=True, text=True)
        assert done.returncode == exit_status, done.stderr
        return json.loads(done.stdout)

    def record_runs(self):
        """Returns each run's last status, by the name of its scenario."""
        runs = {}
        check = ["--check", UNITTEST]
        runs["delivered"] = self.pawl("goal", "Make add add", *check, exit_status=0)

        runs["waiting for approval"] = self.pawl("run", "Make add add", *check, exit_status=3)

        self.model.editor = by_round(TRIPLE_AND_EXPECT_IT)
        runs["waiting on a finding"] = self.pawl("goal", "Make twice triple", *check, exit_status=3)

        waiting = self.pawl("goal", "Make twice triple", *check, exit_status=3)
        runs["consent given"] = self.pawl("approve", waiting["id"], exit_status=0)
        return runs

    def record_support(self):
        (self.root / "pages.jsonl").write_text("\n".join(json.dumps(page) for page in PAGES))
        self.pawl("kb", "add", str(self.root / "pages.jsonl"), "--index=help", exit_status=0)
        self.model.editor = ANSWERING
        turn = self.pawl("support", "ask", "How large is the tank?", "--index=help", exit_status=0)
        return {"support turn": turn}


def main(executable, target):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(ScriptedModel()) as model,
        closing(ScriptedEmbedder()) as embedder,
    ):
        root = Path(folder).resolve()
        recorder = Recorder(executable, root, model, embedder)
        runs = recorder.record_runs() | recorder.record_support()
        (root / "runs.json").write_text(json.dumps(runs, indent=1))
        # A cache, which holds this machine's paths.
        shutil.rmtree(root / "state/trees")
        archive.pack(root, Path(target), archive.placeholders(root, model, embedder))


if __name__ == "__main__":
    main(*sys.argv[1:])
