"""The tutorial's commands run as they are written, and print what it shows."""

import re
import subprocess
from pathlib import Path

import pytest

from helpers.scripted import by_round, plan, together, write

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
DISCOUNT = """def discount(total, percent):
    return total - total * percent / 100
"""
DISCOUNT_TEST = """import unittest

from discounts import discount


class DiscountTest(unittest.TestCase):
    def test_half(self):
        self.assertEqual(discount(30, 50), 15)
"""
NOT_ZERO = {"pawl verify": 3, "pawl run": 3}
MARKER = "== end of block, exit status"


@pytest.mark.slow
def test_the_tutorial(tmp_path, model, monkeypatch):
    monkeypatch.setenv("PAWL_MODEL", "scripted")
    monkeypatch.setenv("PAWL_BASE_URL", model.url)
    for name in ("GIT_AUTHOR", "GIT_COMMITTER"):
        monkeypatch.setenv(f"{name}_NAME", "Test")
        monkeypatch.setenv(f"{name}_EMAIL", "test@example.com")
    model.planner = plan(files=["discounts.py", "test_discounts.py"], criteria=[{"text": "Half is taken off"}])
    model.editor = by_round(together(write("discounts.py", DISCOUNT), write("test_discounts.py", DISCOUNT_TEST)))

    steps = re.findall(r"(?ms)^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", TUTORIAL.read_text())
    script = "".join(f'{commands}echo "{MARKER} $?"\n' for commands, _ in steps)
    shell = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )

    results = re.findall(rf"(?s)(.*?){MARKER} (\d+)\n", shell.stdout)
    assert len(steps) == 8
    for (commands, shown), (printed, exit_status) in zip(steps, results, strict=True):
        expected = next((status for command, status in NOT_ZERO.items() if command in commands), 0)
        assert int(exit_status) == expected, printed
        assert shown.strip() in printed
