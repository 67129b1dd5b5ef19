"""Finds imports of a Python package that the change drops from its dependencies.

The checks still pass, because they use the checkout's environment, where the package is installed. A fresh install
would fail.
"""

import re
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from pawlwork.gate import rule_table
from pawlwork.gate.finding import Finding
from pawlwork.gate.rules.detector import Detector, Evidence
from pawlwork.toolchains.languages.python.environments import active_environment, checkout_environment
from pawlwork.toolchains.languages.python.requirements import normalize_name, parse_requirement
from pawlwork.toolchains.manifests import declared_package_names
from pawlwork.workspace.git.tree_files import TreeFiles


def undeclared_import_findings(evidence: Evidence) -> Iterator[Finding]:
    change = evidence.change
    if not any(path.endswith((".toml", ".txt", ".cfg", "setup.py")) for path in change.old.entries):
        return
    declared = _declared_packages(change.new.files)
    dropped = _declared_packages(change.old.files) - declared
    if not dropped:
        return

    installed = _installed_packages(change.repository.root)
    still_available = _with_transitive_requirements(declared, installed)
    for package in sorted(dropped - still_available):
        modules = _modules_of(installed[package]) if package in installed else [package]
        external_modules = [module for module in modules if not _is_vendored(module, change.new.files)]
        finding = _first_import(package, external_modules, change.new.files)
        if finding:
            yield finding


def _first_import(package: str, modules: list[str], files: TreeFiles) -> Finding | None:
    """Only an import that is not indented counts, because one inside a block may well be optional."""
    import_statement = re.compile(rf"(?m)^(?:import|from) ({'|'.join(modules)})\b")
    for path in files.paths_containing(modules, ["*.py"]):
        text = files.text(path) or ""
        match = import_statement.search(text)
        if match:
            module = match[1]
            message = f"This imports {module}, but the change drops {package} from the dependencies."
            line = text.count("\n", 0, match.start()) + 1
            return Finding.of(
                rule_table.UNDECLARED_IMPORT, message, path=path, line=line, subject=package, detail=module
            )
    return None


def _declared_packages(files: TreeFiles) -> set[str]:
    return {normalize_name(name) for name in declared_package_names(files, "python")}


def _installed_packages(checkout: Path) -> dict[str, Distribution]:
    environment = checkout_environment(checkout) or active_environment()
    if not environment:
        return {}
    folders = [str(folder) for folder in environment.glob("lib/*/site-packages")]
    return {normalize_name(package.name or ""): package for package in distributions(path=folders)}


def _with_transitive_requirements(names: set[str], installed: dict[str, Distribution]) -> set[str]:
    required = set(names)
    pending = list(names)
    while pending:
        package = installed.get(pending.pop())
        if not package:
            continue
        for line in package.requires or []:
            requirement = parse_requirement(line)
            if not requirement or "extra" in requirement.constraint:
                continue
            name = normalize_name(requirement.name)
            if name not in required:
                required.add(name)
                pending.append(name)
    return required


def _modules_of(package: Distribution) -> list[str]:
    top_level_names = {file.parts[0].removesuffix(".py") for file in package.files or [] if file.suffix == ".py"}
    modules = sorted(name for name in top_level_names if name.isidentifier())
    return modules or [normalize_name(package.name)]


def _is_vendored(module: str, files: TreeFiles) -> bool:
    """A dependency may be dropped because it was copied into the project."""
    candidates = (f"{module}.py", f"{module}/__init__.py", f"src/{module}.py", f"src/{module}/__init__.py")
    return any(path in files.entries for path in candidates)


DETECTOR = Detector(undeclared_import_findings, order=140)
