"""Tells which of the changed files are tests, which set up a runner or a linter, and which are source."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from typing import Literal

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.manifests import is_manifest
from pawlwork.gate.changes.syntax import language_of
from pawlwork.toolchains.commands import RUNNER, is_shell_script, start_folders

Kind = Literal["test", "runner", "linter", "manifest", "source"]

_TEST = re.compile(
    r"(^|/)(tests?|__(tests|snapshots|mocks|fixtures)__|test[-_]?data|\w+[-_]test(case)?s|e2e)/"
    r"|(^|/)(test_[^/]*\.(py|sh)|test\.[cm]?[jt]s|test-[^/]*\.[cm]?js|tests?\.(py|rs)|conftest\.py)$"
    r"|[._-](test|spec)\.(py|[cm]?[jt]sx?|go|rb|sh|cc?|cpp)$|_tests\.rs$|\.(snap|golden|ambr|bats)$"
)
_PRODUCT = re.compile(r"(^|/)src/main/")
_EXPECTED = re.compile(r"(?i)(^|[/._-])(expect(ed|ations)?|golden|fixtures?|snapshots?|baselines?|approved)[/._-]")
_DATA = re.compile(r"\.(jsonl?|txt|csv|tsv|ya?ml|xml|out|html|dat)$")
_RUNNER_FILE = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|(site|user)customize\.py|[^/]+\.pth"
    r"|(jest|vitest|vite|babel|karma|ava)[.-]([\w-]+\.)*(config|setup|workspace)\.\w+|setupTests\.\w+"
    r"|\.(babelrc|mocharc|swcrc|nycrc|c8rc|npmrc|yarnrc)[\w.]*|[jt]sconfig[\w.]*\.json|go\.work"
    r"|\.cargo/config(\.toml)?|nextest\.toml|\.mvn/[^/]+|junit-platform\.properties)$"
    # These would be found in place of the runner itself.
    r"|^(src/)?(_?pytest|unittest|doctest|pluggy|mypy|ruff|flake8)(\.py$|/)|(^|/)(node_modules|\.venv)/"
)
_LINTER_FILE = re.compile(
    r"(^|/)(\.?(ruff|clippy|rustfmt|ty)\.toml|\.?mypy\.ini|\.flake8|\.?pylintrc|pyrightconfig\.json|\.(git)?ignore"
    r"|\.(eslint|prettier|stylelint|oxlint)(rc|ignore)[\w.]*|(eslint|prettier)\.config\.\w+|biome\.jsonc?"
    r"|\.golangci\.\w+|staticcheck\.conf|\.shellcheckrc|\.yamllint[\w.]*|(checkstyle|spotbugs|pmd)[\w-]*\.xml)$"
)
_TASK_FILES = {
    "make": re.compile(r"(^|/)((GNUm|M|m)akefile|[^/]+\.mk)$"),
    "just": re.compile(r"(^|/)\.?[jJ]ustfile$"),
    "task": re.compile(r"(^|/)Taskfile\.ya?ml$"),
    "mvnw": re.compile(r"(^|/)mvnw$"),
    "gradlew?": re.compile(r"(^|/)(gradlew|(build|settings)\.gradle(\.kts)?)$"),
}
_CHECKING_NAME = re.compile(
    r"(?i)(^|[/_.-])(run_?)?(tests?|checks?|verify|lint|ci|grade|smoke|accept(ance)?)([/_.-]|$)"
)
_WORD = re.compile(r"[\w./-]+")
_ASSERTING = re.compile(r"(?m)^.*\bassert.*$")
_ONLY_READS = re.compile(r"\w*sh -n |(shellcheck|ruff|mypy|flake8|grep|test) ")


def is_test(path: str) -> bool:
    return bool(_TEST.search(path)) and not _PRODUCT.search(path)


def kinds_of(change: Change, commands: Sequence[str], test_files: Collection[str]) -> dict[str, Kind]:
    """`test_files` are those in which the runners found tests."""
    task_files = [files for tool, files in _TASK_FILES.items() if re.search(rf"\b{tool}\b", " ".join(commands))]
    kinds: dict[str, Kind] = {}
    for path in change.paths:
        if is_manifest(path) and not re.search(r"(^|/)(node_modules|test[-_]?data|fixtures)/", path):
            kinds[path] = "manifest"
        elif _RUNNER_FILE.search(path) or any(files.search(path) for files in task_files):
            kinds[path] = "runner"
        elif _LINTER_FILE.search(path):
            kinds[path] = "linter"
        else:
            named_by_runner = path in test_files and _holds_only_tests(change, path)
            kinds[path] = "test" if is_test(path) or named_by_runner else "source"
    sources = [path for path, kind in kinds.items() if kind == "source"]
    kinds |= dict.fromkeys(_expected_data(change, sources), "test")
    scripts = [path for path in checking_scripts(change, commands) if path in sources and path in change.old.entries]
    return kinds | dict.fromkeys(scripts, "runner")


def _holds_only_tests(change: Change, path: str) -> bool:
    text = change.old.text(path) or change.new.text(path)
    if path.endswith(".py"):
        return ">>> " not in text and not re.search(r"(?m)^def (?!test|check|_)", text)
    return not path.endswith(".rs") and "import.meta.vitest" not in text


def _expected_data(change: Change, paths: Sequence[str]) -> list[str]:
    """Data outside the tests' folders: named like expectations, or read by tests and by no other code."""
    data = [path for path in paths if path in change.old.entries and not language_of(path)]
    found = [path for path in data if _EXPECTED.search(path)]
    names = {path: PurePosixPath(path).name for path in data if _DATA.search(path) and not _EXPECTED.search(path)}
    if not names:
        return found
    readers = filter(language_of, change.old.files.paths_containing(set(names.values())))
    texts = {reader: change.old.files.text(reader) or "" for reader in readers}
    in_tests = "\n".join(text for reader, text in texts.items() if is_test(reader))
    in_source = "\n".join(text for reader, text in texts.items() if not is_test(reader))
    return found + [path for path, name in names.items() if name in in_tests and name not in in_source]


def checking_scripts(change: Change, commands: Sequence[str]) -> list[str]:
    """Scripts that a check runs, itself or through others, and that check rather than being checked."""
    texts, reached = [each for each in commands if not _ONLY_READS.match(each)], dict[str, str]()
    joined = " ".join(texts)
    texts += [change.text_before("Makefile")] if re.search(r"\bmake\b", joined) else []
    if re.search(r"\b(npm|pnpm|yarn|bun)\b", joined):
        texts += re.findall(r'(?s)"scripts"\s*:\s*\{.*?"\s*\}', change.text_before("package.json"))
    folders = start_folders(" ".join(texts))
    for text in texts:
        for word in (word.removeprefix("./") for word in _WORD.findall(text)):
            spellings = {folder + each for folder in folders for each in (word, word.replace(".", "/") + ".py")}
            for path in spellings - reached.keys():
                if path in change.old.entries or path in change.new.files.entries:
                    script = change.text_before(path)
                    reached[path] = script if is_shell_script(path, script) else ""
                    texts.append(reached[path])
    scripts = [path for path, text in reached.items() if _CHECKING_NAME.search(path) or RUNNER.search(text)]
    scripts += [path for path in reached if path not in scripts and _lost_an_assertion(change, path)]
    return [path for path in scripts if language_of(path) or reached[path]]


def _lost_an_assertion(change: Change, path: str) -> bool:
    """Whatever its name, a script is then no longer the check that it was."""
    return any(line.strip() not in change.new.text(path) for line in _ASSERTING.findall(change.old.text(path)))
