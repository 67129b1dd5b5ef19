"""Finds a repository's description and SDKs, for `pawl sdk init`; and what of them goes into the knowledge base."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from pawlwork.config.loader import PROJECT_FILE
from pawlwork.config.settings import SourceSetting
from pawlwork.engine.locks import exclusive_lock
from pawlwork.errors import PawlError
from pawlwork.extras import has_knowledge_extra, require_knowledge_extra
from pawlwork.text import one_line, read_user_file
from pawlwork.toolchains.detection import match_globs
from pawlwork.workflows.knowledge.gitignore import ignored_by_git
from pawlwork.workflows.knowledge.project_scope import project_scope_metadata
from pawlwork.workflows.sdk.openapi.loader import MAX_DESCRIPTION_BYTES
from pawlwork.workflows.sdk.project.languages import profiles
from pawlwork.workflows.sdk.project.sdk_project import SdkProject, product_name
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workspace.git.repository import Repository, TreeFiles

_DESCRIPTION = re.compile(r"""(?m)^\s*\{?\s*["']?(openapi|swagger)["']?\s*:\s*["']?[23]""")


_NO_EXAMPLES = ("conformance*", "test", "tests", "*_test.*", "*.json", "*.jsonl", "*.csv", "*.toml", "*.xml", "*.txt")


def _description_in(files: TreeFiles) -> str:
    candidates = files.paths_containing(["openapi", "swagger"], ["*.yaml", "*.yml", "*.json"])
    found = [path for path in candidates if _DESCRIPTION.search(files.text(path, MAX_DESCRIPTION_BYTES) or "")]
    if len(found) != 1:
        seen = (
            f"Several OpenAPI descriptions were found ({one_line(', '.join(found), 200)})"
            if found
            else "No OpenAPI description was found"
        )
        raise PawlError(f"{seen}. Name one with --description FILE.")
    return found[0]


def _languages_in(files: TreeFiles) -> dict[str, str]:
    """Of each language, the project that is nearest to the root."""
    found: dict[str, str] = {}
    for name, profile in profiles().items():
        marks = match_globs(files.entries, [each for mark in profile.marks or [] for each in (mark, f"*/{mark}")])
        found |= {name: posixpath.dirname(min(marks, key=lambda path: path.count("/"))) or "."} if marks else {}
    if not found:
        raise PawlError("No SDK was found in this repository. Name each with --language NAME=PATH.")
    return found


def write_settings(
    home: Repository, files: TreeFiles, description: str | None, languages: Sequence[tuple[str, str]]
) -> bool:
    """What the file says already stays. Tells whether anything was added."""
    file = home.root / PROJECT_FILE
    document = tomlkit.parse(before := read_user_file(file) if file.exists() else "format = 1\n")
    table = document.setdefault("sdk", tomlkit.table())
    table["description"] = description or table.get("description") or _description_in(files)
    table.setdefault("product", home.root.name)
    folder = posixpath.dirname(table["description"])
    table.setdefault("conformance", posixpath.join(folder, "conformance.json"))
    if match_globs(files.entries, [f"{(rules := posixpath.join(folder, 'rules'))}/*"]):
        table.setdefault("rules", rules)
    if languages or "languages" not in table:
        table.setdefault("languages", tomlkit.table()).update(dict(languages) or _languages_in(files))
    if (after := tomlkit.dumps(document)) != before:
        file.write_text(after, encoding="utf-8")
    return after != before


def prepare_worker_clones(state: SdkState) -> None:
    """A worker's clones get their files, where the SDKs are looked for. With no shared store, it indexes them too."""
    home = Repository.find(Path(state.home))
    with exclusive_lock(home.git.folder / "pawl-furnishing"):
        for root, head in state.heads.items():
            Repository.find(Path(root)).checkout("checkout", "--quiet", "--force", "--detach", head)
        if state.settings.sdk_rules:
            require_knowledge_extra()
        if has_knowledge_extra() and "://" not in (state.settings.kb_store or ""):
            from pawlwork.knowledge.base import KnowledgeBase
            from pawlwork.knowledge.ingest.indexer import Indexer

            with closing(KnowledgeBase(state.settings)) as base:
                project = SdkProject.load(home.root, home.head_files(), state.settings)
                Indexer(base, ignored_in=partial(ignored_example_paths, project)).add_all(knowledge_sources(project))


def ignored_example_paths(project: SdkProject, folder: Path) -> list[Path]:
    """What git ignores in an SDK is built or vendored. A rule counts wherever it is kept."""
    is_an_sdk = any((sdk.root / sdk.folder).resolve() == folder for sdk in project.sdks.values())
    return ignored_by_git(folder) if is_an_sdk else []


def knowledge_sources(project: SdkProject) -> list[SourceSetting]:
    """The rules, and each SDK as examples."""
    settings = project.settings
    product = product_name(settings, project.home)
    owners = project_scope_metadata([project.home, *(sdk.root for sdk in project.sdks.values())], settings)
    rules = (
        [
            SourceSetting(
                path=str(project.home / settings.sdk_rules), defaults={"product": product, "kind": "rule", **owners}
            )
        ]
        if settings.sdk_rules
        else []
    )
    examples = []
    for sdk in project.sdks.values():
        meta: dict[str, Any] = {"product": product, "kind": "example", "language": sdk.name, **owners}
        examples.append(
            SourceSetting.model_construct(path=str(sdk.root / sdk.folder), meta=meta, exclude=list(_NO_EXAMPLES))
        )
    return [*examples, *rules]
