"""Lists what an SDK project's index holds, and builds it on a worker."""

from functools import partial
from pathlib import Path
from typing import Any

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.engine.locks import exclusive_lock
from pawlwork.extras import has_knowledge_extra, require_knowledge_extra
from pawlwork.workflows.knowledge.gitignore import ignored_by_git
from pawlwork.workflows.knowledge.project_scope import project_scope_metadata
from pawlwork.workflows.sdk.project.sdk_project import SdkProject, product_name
from pawlwork.workflows.sdk.state import SdkState
from pawlwork.workspace.git.repository import Repository

_NOT_EXAMPLES = ("conformance*", "test", "tests", "*_test.*", "*.json", "*.jsonl", "*.csv", "*.toml", "*.xml", "*.txt")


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
