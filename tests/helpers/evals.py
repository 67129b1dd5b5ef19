"""Suites for tests."""

import tomlkit

from helpers.project import BUGGY, CHECK, CHECK_SCRIPT

REPAIR = {
    "prompt": "Make add add",
    "files": {"calc.py": BUGGY, "check.py": CHECK_SCRIPT},
    "checks": CHECK,
    "hidden_files": {"hidden.py": "from calc import add\n\nassert add(40, 2) == 42, 'the held-out sum'\n"},
    "hidden_checks": "python3 -S hidden.py",
}
SOLUTION = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"


def write_suite(project, workflow, cases, **more):
    listed = [{"id": name, **case} for name, case in cases.items()]
    project.write({"suite.toml": tomlkit.dumps({"workflow": workflow, **more, "cases": listed})})


def causes(report):
    return {name: attempts[0]["cause"] for name, attempts in report["cases"].items()}
