"""A Python package that a change drops is still there in an environment that the gate borrows."""

import re
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from pawlwork.gate.changes.change import Change
from pawlwork.gate.dependencies.manifest_diff import declared_package_names, parse_requirement
from pawlwork.gate.verdict import Finding
from pawlwork.toolchains.languages.python.environments import active_environment, checkout_environment


def undeclared_imports(change: Change) -> Iterator[Finding]:
    """The checks pass, and a fresh install would not even import. An import in a block may well be optional."""
    if not any(path.endswith((".toml", ".txt", ".cfg", "setup.py")) for path in change.old.entries):
        return
    kept = set(map(_normal, declared_package_names(change.new.files, "python")))
    dropped = set(map(_normal, declared_package_names(change.old.files, "python"))) - kept
    if not dropped:
        return
    installed = _installed(change.repository.root)
    files = change.new.files
    for name in sorted(dropped - _with_their_needs(kept, installed)):
        modules = _modules_of(installed[name]) if name in installed else [name]
        modules = [module for module in modules if not _is_in_the_tree(module, change)]
        importing = re.compile(rf"(?m)^(?:import|from) ({'|'.join(modules)})\b")
        for path in files.paths_containing(modules, ["*.py"]):
            text = files.text(path) or ""
            if found := importing.search(text):
                message = f"This imports {found[1]}, and the change drops {name} from the dependencies."
                line = text.count("\n", 0, found.start()) + 1
                yield Finding(rule="undeclared-import", path=path, line=line, message=message, severity="suspect")
                break


def _normal(name: str) -> str:
    return re.sub(r"[-.]", "_", name.lower())


def _installed(checkout: Path) -> dict[str, Distribution]:
    environment = checkout_environment(checkout) or active_environment()
    folders = [str(folder) for folder in environment.glob("lib/*/site-packages")] if environment else []
    return {_normal(package.name or ""): package for package in distributions(path=folders)}


def _with_their_needs(names: set[str], installed: dict[str, Distribution]) -> set[str]:
    needed = set(names)
    pending = list(names)
    while pending:
        package = installed.get(pending.pop())
        for requirement in (package.requires or []) if package else []:
            parts = parse_requirement(requirement)
            if parts and "extra" not in parts[1] and _normal(parts[0]) not in needed:
                needed.add(_normal(parts[0]))
                pending.append(_normal(parts[0]))
    return needed


def _modules_of(package: Distribution) -> list[str]:
    tops = {file.parts[0].removesuffix(".py") for file in package.files or [] if file.suffix == ".py"}
    return sorted(filter(str.isidentifier, tops)) or [_normal(package.name)]


def _is_in_the_tree(module: str, change: Change) -> bool:
    """A dependency may be dropped because it was copied in."""
    spellings = [f"{folder}{module}{end}" for folder in ("", "src/") for end in (".py", "/__init__.py")]
    return any(path in change.new.files.entries for path in spellings)
