"""Tells whether a Node project can borrow the checkout's packages."""

import json
from contextlib import suppress
from pathlib import Path

from pawlwork.evidence.languages import matching
from pawlwork.text import plain_lines
from pawlwork.workspace.repository import Files


def module_folders(checkout: Path, files: Files) -> list[str]:
    folders = {str(Path(path).parent / "node_modules") for path in matching(files.entries, ["*package.json"])}
    present = [path for path in sorted(folders | {"node_modules"}) if (checkout / path).is_dir()]
    return [path for path in present if not matching(files.entries, [f"{path}/*"])]


def serves(checkout: Path, files: Files) -> bool:
    """Whether the checkout asks for all that this tree does, and has installed it."""
    manifest = checkout / "package.json"
    wanted = _declared(files.text("package.json"))
    asked = _declared(plain_lines(manifest.read_bytes()) if manifest.is_file() else None)
    installed = [(checkout / "node_modules" / name).exists() for name in wanted]
    # With none of them there, the folder was made by some other means, which are best left alone.
    return not any(installed) or (all(installed) and wanted.items() <= asked.items())


def _declared(manifest: str | None) -> dict[str, str]:
    with suppress(ValueError, TypeError, AttributeError):
        table = json.loads(manifest or "")
        declared = {**table.get("devDependencies", {}), **table.get("dependencies", {})}
        return {name: str(version) for name, version in declared.items() if "\0" not in name}
    return {}
