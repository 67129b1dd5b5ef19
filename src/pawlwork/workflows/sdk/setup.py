"""Writes a project's settings for `pawl sdk init`."""

import posixpath
import re
from collections.abc import Sequence
from typing import Any

import tomlkit

from pawlwork.errors import PawlError
from pawlwork.home import PROJECT_FILE
from pawlwork.text import one_line, read_user_file
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.globs import match_globs
from pawlwork.workflows.sdk.openapi.description import ApiDescription
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.languages import builtin_profiles
from pawlwork.workflows.sdk.project.own_tools import own_tools
from pawlwork.workflows.sdk.project.sdk_project import read_description_at
from pawlwork.workflows.sdk.working_copy import snapshot_working_tree
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles

_VERSION_LINE = re.compile(r"""(?m)^\s*\{?\s*["']?(openapi|swagger)["']?\s*:\s*["']?[23]""")


def write_settings(
    home: Repository, files: TreeFiles, description: str | None, languages: Sequence[tuple[str, str]]
) -> bool:
    """Completes the `[sdk]` table of the project's settings file. Returns whether the file changed."""
    file = home.root / PROJECT_FILE
    before = read_user_file(file) if file.exists() else tomlkit.dumps({"format": 1})
    document = tomlkit.parse(before)
    table = document.setdefault("sdk", tomlkit.table())
    table["description"] = description or table.get("description") or _detect_description(files)
    table.setdefault("product", home.root.name)
    folder = posixpath.dirname(table["description"])
    table.setdefault("conformance", posixpath.join(folder, "conformance.json"))
    rules_folder = posixpath.join(folder, "rules")
    if match_globs(files.entries, [f"{rules_folder}/*"]):
        table.setdefault("rules", rules_folder)
    if languages or "languages" not in table:
        api = read_description_at(table["description"], files)
        known = table.setdefault("languages", tomlkit.table())
        for name, path in (dict(languages) or _detect_languages(files)).items():
            if isinstance(known.get(name), dict):
                known[name]["path"] = path  # What the user has set stays.
            else:
                known[name] = _language_setting(name, path, home, api)
    after = tomlkit.dumps(document)
    if after == before:
        return False
    file.write_text(after, encoding="utf-8")
    return True


def _language_setting(name: str, path: str, home: Repository, api: ApiDescription) -> Any:
    """The SDK's path, or a table that also has the SDK's own commands."""
    folder = (home.root / path).resolve()
    if not folder.is_dir():
        raise PawlError(f"The {name} SDK is not at {folder}. Correct its path after --language.")
    repository = Repository.find(folder)
    _, tree = snapshot_working_tree(repository)
    files = files_in(
        repository.files(tree), "" if folder == repository.root else str(folder.relative_to(repository.root))
    )
    overrides = own_tools(name, files, api) if files else {}
    return {"path": path, **overrides} if overrides else path


def _detect_description(files: TreeFiles) -> str:
    candidates = files.paths_containing(["openapi", "swagger"], ["*.yaml", "*.yml", "*.json"])
    paths = [path for path in candidates if _VERSION_LINE.search(files.text(path, MAX_DESCRIPTION_BYTES) or "")]
    if not paths:
        raise PawlError("No OpenAPI description was found. Name one with --description FILE.")
    if len(paths) > 1:
        listed = one_line(", ".join(paths), 200)
        raise PawlError(f"Several OpenAPI descriptions were found ({listed}). Name one with --description FILE.")
    return paths[0]


def _detect_languages(files: TreeFiles) -> dict[str, str]:
    """Returns, for each language, the folder of the project that is nearest to the root."""
    folders = {}
    for language, profile in builtin_profiles().items():
        globs = []
        for manifest in profile.marks or []:
            globs += [manifest, f"*/{manifest}"]
        manifests = match_globs(files.entries, globs)
        if manifests:
            nearest = min(manifests, key=lambda path: path.count("/"))
            folders[language] = posixpath.dirname(nearest) or "."
    if not folders:
        raise PawlError("No SDK was found in this repository. Name each with --language NAME=PATH.")
    return folders
