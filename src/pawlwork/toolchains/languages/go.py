"""Go modules."""

import re
from collections.abc import Iterator

from pawlwork.toolchains.profiles import CommandRule, LanguageProfile, ManifestFormat
from pawlwork.workspace.git.repository import TreeFiles

_REQUIREMENT = re.compile(r"^(?:require)?[ \t]+(\S+\.\S+) (v\S+)[ \t]*(?://.*)?$", re.M)
_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)


def _module_prefixes(folder: str, files: TreeFiles) -> Iterator[str]:
    """A test's id starts with its package, which is the module or lies below it."""
    for module in _MODULE.findall(files.text(f"{folder}go.mod") or ""):
        yield f"{module}."
        yield f"{module}/"


PROFILE = LanguageProfile(
    name="go",
    order=30,
    files=["go.mod"],
    markers=["go.mod"],
    sources=[".go"],
    test_files=r"[._-](test|spec)\.go$",
    test_signs=["func Test", "func Example", "func Fuzz"],
    config_files=r"(^|/)go\.work$",
    linters=[CommandRule("go vet ./...")],
    linter_programs=["vet", "staticcheck"],
    linter_files=r"(^|/)(\.golangci\.\w+|staticcheck\.conf)$",
    manifests=["go.mod", "*/go.mod", "go.sum", "*/go.sum", "go.work"],
    manifest_formats=[ManifestFormat("go.mod", _REQUIREMENT.findall)],
    setup=[
        CommandRule(
            "go mod download", files=["go.mod"], containing=r"(?m)^(require|toolchain)\b", unless=["vendor/modules.txt"]
        )
    ],
    install_commands=["go mod download*"],
    installed_paths=["*go.sum", "go.work.sum"],
    add=[CommandRule("go get")],
    lock=[CommandRule("go mod tidy", files=["go.sum", "go.mod"])],
    package_spelling=r"^[\w-]+\.[\w.]+/",
    variables={"GOCACHE": "{cache}/go-build", "GOPATH": "{cache}/go"},
    managed_variables="GOCACHE|GOPATH",
    caches=["go-build", "go"],
    test_id_prefixes=_module_prefixes,
    error_line=r"^\s*\S+\.go:\d+(:\d+)?: |^panic: ",
    crash=r"\bpanic: runtime error",
)
