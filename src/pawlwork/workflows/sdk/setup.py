"""Sets a project up for SDK runs: writes its settings for `pawl sdk init`, and lists what to index."""

import posixpath
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.engine.locks import exclusive_lock
from pawlwork.errors import PawlError
from pawlwork.extras import has_knowledge_extra, require_knowledge_extra
from pawlwork.home import PROJECT_FILE
from pawlwork.text import one_line, read_user_file
from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.globs import match_globs
from pawlwork.workflows.knowledge.gitignore import ignored_by_git
from pawlwork.workflows.knowledge.project_scope import project_scope_metadata
from pawlwork.workflows.sdk.openapi.description import ApiDescription
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.languages import builtin_profiles
from pawlwork.workflows.sdk.project.own_tools import own_tools
from pawlwork.workflows.sdk.project.sdk_project import SdkProject, product_name, read_description_at
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workflows.sdk.working_copy import snapshot_working_tree
from pawlwork.workspace.git.repository import Repository, TreeFiles

_VERSION_LINE = re.compile(r"""(?m)^\s*\{?\s*["']?(openapi|swagger)["']?\s*:\s*["']?[23]""")
_NOT_EXAMPLES = ("conformance*", "test", "tests", "*_test.*", "*.json", "*.jsonl", "*.csv", "*.toml", "*.xml", "*.txt")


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


def prepare_worker_clones(state: SdkState) -> None:
    """Checks out files in a worker's clones, so that the SDKs are found. Without a shared store, indexes them too."""
    settings = state.settings
    home = Repository.find(Path(state.home))
    with exclusive_lock(home.git.folder / "pawl-furnishing"):
        for root, head in state.heads.items():
            Repository.find(Path(root)).checkout("checkout", "--quiet", "--force", "--detach", head)
        if settings.sdk_rules:
            require_knowledge_extra()
        has_shared_store = "://" in (settings.kb_store or "")
        if has_knowledge_extra() and not has_shared_store:
            from pawlwork.workflows.knowledge.index_builder import build_index

            project = SdkProject.load(home.root, home.head_files(), settings)
            build_index(
                settings.model_copy(update={"kb_enrich": False}),
                knowledge_sources(project),
                ignored_in=partial(ignored_example_paths, project),
            )


def ignored_example_paths(project: SdkProject, folder: Path) -> list[Path]:
    """What git ignores in an SDK is built or vendored. A rule is indexed even if git ignores it."""
    if any((sdk.root / sdk.folder).resolve() == folder for sdk in project.sdks.values()):
        return ignored_by_git(folder)
    return []


def knowledge_sources(project: SdkProject) -> list[SourceSetting]:
    """Lists what goes into the index: each SDK as examples, and the rules."""
    settings = project.settings
    product = product_name(settings, project.home)
    sdks = project.sdks.values()
    scope = project_scope_metadata([project.home, *(sdk.root for sdk in sdks)], settings)
    sources = []
    for sdk in sdks:
        meta: dict[str, Any] = {"product": product, "kind": "example", "language": sdk.name, **scope}
        path = str(sdk.root / sdk.folder)
        sources.append(SourceSetting.model_construct(path=path, meta=meta, exclude=list(_NOT_EXAMPLES)))
    if settings.sdk_rules:
        path = str(project.home / settings.sdk_rules)
        sources.append(SourceSetting(path=path, defaults={"product": product, "kind": "rule", **scope}))
    return sources
