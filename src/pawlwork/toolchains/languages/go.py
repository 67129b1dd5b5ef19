"""Go modules."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from pawlwork.toolchains.installer import Installer
from pawlwork.toolchains.profiles import CommandRule, Formatter, LanguageProfile, ManifestFormat
from pawlwork.toolchains.workspaces import folders_above
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import ToolEnvironment

_REQUIREMENT = re.compile(r"^(?:require)?[ \t]+(\S+\.\S+) (v\S+)[ \t]*(?://.*)?$", re.M)
MODULE_DIRECTIVE = re.compile(r'^module\s+"?([^\s"]+)', re.M)


def _module_prefixes(folder: str, files: TreeFiles) -> Iterator[str]:
    """A test's id starts with its package, which is the module or lies below it."""
    for module in MODULE_DIRECTIVE.findall(files.text(f"{folder}go.mod") or ""):
        yield f"{module}."
        yield f"{module}/"


def _module_name(folder: str, files: TreeFiles) -> str:
    module = MODULE_DIRECTIVE.search(files.text(f"{folder}go.mod") or "")
    return module[1] if module else ""


def _candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    """`./...` stops at each inner module. A module whose tests all lie in those has no check of its own."""
    paths = [path for path in files.entries if path.startswith(folder)]
    if f"{folder}go.mod" not in paths:
        return
    inner = tuple(path.removesuffix("go.mod") for path in paths if path.removeprefix(folder).endswith("/go.mod"))
    tests = [path for path in paths if path.endswith("_test.go")]
    if not tests or not all(path.startswith(inner) for path in tests):
        yield "go test ./..."


def _is_left_out_of_workspace(folder: str, files: TreeFiles) -> bool:
    """Go refuses to work in a module that lies below a go.work and is not listed in it."""
    for above in [folder, *folders_above(folder)]:
        workspace = files.text(f"{above}go.work")
        if workspace is not None:
            listed = {posixpath.normpath(word.strip('"')) for word in re.sub(r"//.*", "", workspace).split()}
            return posixpath.normpath(folder.removeprefix(above) or ".") not in listed
    return False


class _GoInstaller(Installer):
    def project_command(self, folder: str, files: TreeFiles) -> str:
        needs_modules = re.search(r"(?m)^(require|toolchain)\b", files.text("go.mod") or "")
        if not needs_modules or "vendor/modules.txt" in files.entries:
            return ""
        if _is_left_out_of_workspace(folder, self.context.files):
            return "GOWORK=off go mod download"
        return "go mod download"

    def project_environment(self, tree: Path, folder: str) -> ToolEnvironment:
        if _is_left_out_of_workspace(folder, self.context.files):
            return ToolEnvironment({"GOWORK": "off"})
        return ToolEnvironment()


PROFILE = LanguageProfile(
    name="go",
    order=30,
    files=["go.mod"],
    markers=["go.mod"],
    may_lie_among_tests=True,
    sources=[".go"],
    test_files=r"_test\.go$",
    test_signs=["func Test", "func Example", "func Fuzz"],
    config_files=r"(^|/)go\.work$",
    candidate_checks=_candidate_checks,
    package_name=_module_name,
    dependency_files=["*.go"],  # In a workspace, a module may import another that its go.mod does not name.
    formatters=[Formatter("gofmt -w", ["*.go"], ["go.mod", "go.work"])],
    linters=[CommandRule("go vet ./...")],
    linter_programs=["vet", "staticcheck"],
    linter_files=r"(^|/)(\.golangci\.\w+|staticcheck\.conf)$",
    manifests=["go.mod", "*/go.mod", "go.sum", "*/go.sum", "go.work"],
    manifest_formats=[ManifestFormat("go.mod", _REQUIREMENT.findall)],
    installer=_GoInstaller,
    install_commands=["go mod download*"],
    installed_paths=["*go.sum", "*go.work.sum"],
    add=[CommandRule("go get")],
    lock=[CommandRule("go mod tidy", files=["go.sum", "go.mod"])],
    package_spelling=r"^[\w-]+\.[\w.]+/",
    variables={"GOCACHE": "{cache}/go-build", "GOPATH": "{cache}/go"},
    managed_variables="GOCACHE|GOPATH",
    caches=["go-build", "go"],
    test_id_prefixes=_module_prefixes,
    error_line=r"^\s*\S+\.go:\d+(:\d+)?: |^panic: ",
    setup_errors=r"\[setup failed\]",
    crash=r"\bpanic: runtime error",
)
