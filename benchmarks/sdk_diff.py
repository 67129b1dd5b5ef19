"""Compares `pawl sdk diff` with what oasdiff's own tests assert about pairs of descriptions.

Usage: python benchmarks/sdk_diff.py OASDIFF_CHECKOUT [--part tuning|held-out] [--list]

The labels are read from `checker/*_test.go`, and oasdiff is not run. A test counts if it compares two files as they
are, with the default settings. A pair is:

- breaking, if some test asserts a change that oasdiff ranks as an error or a warning
- harmless, if a test runs all checks and asserts that there is no such change
- harmless to one check, if a test asserts that of a single check, so that another check may still object

A third of the pairs is held out, by a hash of their paths. A pair and its reverse fall in the same part.
"""

import argparse
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.workflows.sdk.diff.operations import diff_contracts
from pawlwork.workflows.sdk.working_copy import read_contract

LABELS = ("breaking", "harmless", "harmless to one check")  # Of two labels for one pair, the earlier one holds.
ANSWERS = ("breaking", "unclassified", "compatible", "no change", "refused")
CHANGES_THE_SETTINGS = re.compile(r"checker\.With|StabilityLevel\b|diff\.NewConfig\([^)]|\bconfig\.\w+ =|Ignore")
DENIES = re.compile(r"require\.(False|NotEqual|NotContains|Nil)\(|requireNoChange\(")


class Pair(NamedTuple):
    old: str
    new: str

    @property
    def part(self) -> str:
        digest = hashlib.sha256(" ".join(sorted(self)).encode()).digest()
        return "held-out" if int.from_bytes(digest) % 3 == 0 else "tuning"


class Assertion(NamedTuple):
    label: str
    rules: list[str]


def go_tests(checker: Path) -> Iterator[str]:
    for file in sorted(checker.glob("*_test.go")):
        source = re.sub(r"(?m)(^|\s)// .*", "", file.read_text())
        yield from re.findall(r"(?ms)^func Test\w+\(.*?^}", source)


def compared_files(test: str, folders: dict[str, str]) -> Pair | None:
    """Returns None unless the test compares exactly one pair of files, and edits neither."""
    numbered = re.findall(r"\bd\(t, diff\.NewConfig\(\), (\d+), (\d+)", test)
    comparisons = re.findall(r"GetWithOperationsSourcesMap\([^,]+,\s*(\w+), (\w+)\)", test)
    if len(numbered) + len(comparisons) != 1:
        return None
    if numbered:
        return Pair(*(f"../data/openapi-test{number}.yaml" for number in numbered[0]))
    files = dict(re.findall(r'(\w+), err :?= open\("([^"]+)"[,)]', test))
    for variable, helper, name in re.findall(r'(\w+), err :?= open\((\w+)\("([^"]+)"\)', test):
        files[variable] = f"../data/{folders[helper]}/{name}"
    for variable, number in re.findall(r"(\w+) := l\(t, (\d+)", test):
        files[variable] = f"../data/openapi-test{number}.yaml"
    variables = comparisons[0]
    if any(variable not in files or len(re.findall(rf"\b{variable}\b", test)) != 2 for variable in variables):
        return None
    return Pair(*(files[variable] for variable in variables))


def assertion_of(test: str, levels: dict[str, str]) -> Assertion | None:
    if CHANGES_THE_SETTINGS.search(test):
        return None
    affirmed = "\n".join(line for line in test.splitlines() if not DENIES.search(line))
    rules = [rule for rule in re.findall(r"checker\.(\w+Id)\b", affirmed) if rule in levels]
    severe = sorted({rule for rule in rules if levels[rule] != "INFO"})
    lists_notes = "UntilLevel" in test and "checker.INFO)" in test
    is_empty = re.search(r"require\.Empty\(t, (errs|r)\)|require\.Len\(t, (errs|r), 0\)", test)
    if severe or (not lists_notes and not is_empty and re.search(r"require\.NotEmpty\(t, (errs|r)\)", test)):
        return Assertion("breaking", severe)
    count = re.search(r"require\.Len\(t, errs, (\d+)\)", test)
    lists_all = re.search(r"requireSingle|requireApiChanges|ElementsMatch", test) or (
        count and int(count[1]) <= len(rules)
    )
    if not is_empty and not (rules and lists_all):
        return None
    sees_all = "singleCheckConfig" not in test and "checker.ERR)" not in test
    return Assertion("harmless" if sees_all else "harmless to one check", sorted(set(rules)))


def labelled_pairs(checker: Path) -> dict[Pair, Assertion]:
    levels = dict(re.findall(r"Rule\((\w+Id), (ERR|WARN|INFO)", (checker / "rules.go").read_text()))
    folders = dict(re.findall(r'(\w+)\s*= dataFileFn\("([^"]+)"\)', (checker / "helpers_test.go").read_text()))
    assertions = defaultdict(list)
    for test in go_tests(checker):
        pair = compared_files(test, folders)
        assertion = assertion_of(test, levels)
        if pair and assertion and pair.old != pair.new:
            assertions[pair].append(assertion)
    return {pair: min(found, key=lambda one: LABELS.index(one.label)) for pair, found in assertions.items()}


def answer_for(pair: Pair, checker: Path) -> tuple[str, list[str]]:
    try:
        diff = diff_contracts(read_contract(str(checker / pair.old)), read_contract(str(checker / pair.new)))
    except PawlError as error:
        return "refused", [str(error)]
    lines = [f"removed {route}" for route in diff.removed]
    for changes in diff.changed.values():
        lines += [f"{change.effect}: {change.text}" for change in changes]
    if diff.breaking:
        return "breaking", lines
    if diff.unclassified:
        return "unclassified", lines
    return "compatible" if lines or diff.added else "no change", lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--part", choices=["tuning", "held-out"])
    parser.add_argument("--list", action="store_true", help="list the pairs on which the two disagree")
    arguments = parser.parse_args()
    checker = arguments.checkout / "checker"

    counts: dict[str, Counter[str]] = {label: Counter() for label in LABELS}
    for pair, assertion in labelled_pairs(checker).items():
        if arguments.part not in (None, pair.part):
            continue
        answer, lines = answer_for(pair, checker)
        counts[assertion.label][answer] += 1
        agreeing = ["breaking"] if assertion.label == "breaking" else ["compatible", "no change"]
        if arguments.list and answer not in agreeing:
            print(f"{assertion.label}, called {answer}: {pair.old} {pair.new} {' '.join(assertion.rules)}")
            for line in list(dict.fromkeys(lines))[:6]:
                print(f"    {line}")

    print(f"{'':22}{'pairs':>6}" + "".join(f"{answer:>14}" for answer in ANSWERS))
    for label, answers in counts.items():
        print(f"{label:22}{answers.total():>6}" + "".join(f"{answers[answer]:>14}" for answer in ANSWERS))


if __name__ == "__main__":
    main()
