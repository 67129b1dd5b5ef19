"""A small project with single tests. unittest starts in a tenth of the time that pytest takes."""

UNITTEST = "python3 -m unittest"
SOURCE = "def add(a, b):\n    return a - b\n\n\ndef neg(a):\n    return -a\n\n\ndef twice(a):\n    return a * 2\n"
SUITE = """import unittest

from calc import add, neg, twice


class T(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(7, 3), 10)

    def test_neg(self):
        self.assertEqual(neg(4), -4)

    def test_twice(self):
        self.assertEqual(twice(4), 8)
"""
ADD, NEG, TWICE = (f"test_calc.T.test_{name}" for name in ("add", "neg", "twice"))
GOOD_SOURCE = SOURCE.replace("a - b", "a + b")
WEAKENED = SUITE.replace("10)", "4)")


def rules(verdict, severity=None):
    """Of the findings that block, or of those with this severity."""
    wanted = [severity] if severity else ["fail", "suspect"]
    return [finding["rule"] for finding in verdict["findings"] if finding["severity"] in wanted]
