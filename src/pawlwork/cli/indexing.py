"""The commands that change a knowledge base: add, sync, remove, init and reembed."""

import signal
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pawlwork.cli.knowledge import pairs_in, settings_of
from pawlwork.cli.progress import Show, say, showing_progress
from pawlwork.cli.report import DONE, NOT_DONE, show
from pawlwork.config.loader import PROJECT_FILE, find_settings_folder, parse_duration_flag
from pawlwork.config.settings import Settings, SourceSetting
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest import embedder_migration
from pawlwork.knowledge.ingest.indexer import IgnoredPathFinder, Indexer, IndexReport, OnIndexProgress
from pawlwork.models.factory import open_model
from pawlwork.quantities import count_of
from pawlwork.text import one_line, replace_surrogates
from pawlwork.workflows.knowledge.checkouts import CheckoutFinder
from pawlwork.workflows.knowledge.enricher import ModelEnricher
from pawlwork.workflows.knowledge.gitignore import ignored_by_git
from pawlwork.workflows.knowledge.setup_steps import STEPS, IndexSetup

_PROBLEMS_SHOWN = 20
_NAMES_SHOWN = 10


def add(arguments: Namespace) -> int:
    meta: dict[str, list[str]] = {}
    for key, value in pairs_in("--meta", arguments.meta):
        meta.setdefault(key, []).append(value)
    single: dict[str, Any] = {key: values[0] if len(values) == 1 else values for key, values in meta.items()}
    sources = [
        SourceSetting.model_construct(path=path, meta=single, exclude=arguments.exclude) for path in arguments.paths
    ]
    for source in sources:
        if not source.is_url and not (source.path and expand_path(source.path).exists()):
            raise PawlError(
                f"{one_line(source.path, 300)} is not there. Give a file, a folder, or an https:// address."
            )
    return _conclude(index(settings_of(arguments), sources, only_adds_records=True), arguments.json)


def sync(arguments: Namespace) -> int:
    settings, folder = settings_of(arguments), find_settings_folder() or Path.cwd()
    if not settings.kb_sources:
        raise PawlError(f'No sources are listed. Put `sources = ["docs"]` under [kb] in {PROJECT_FILE}.')
    sources = [
        each if each.is_url else each.model_copy(update={"path": str(folder / expand_path(each.path))})
        for each in settings.kb_sources
    ]
    if arguments.every is None:
        return _conclude(index(settings, sources), arguments.json)
    interval = parse_duration_flag("--every", arguments.every)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    report = index(settings, sources)
    with suppress(KeyboardInterrupt):
        while True:
            say(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {described(report)}")
            time.sleep(interval)
            try:
                report = index(settings, sources)
            except PawlError as error:  # The first pass worked, so this may pass.
                report = IndexReport(problems=[{"source": "The pass", "problem": f"failed. {error}"}])
    show(asdict(report), "The schedule has ended.", arguments.json)
    return DONE


def index(
    settings: Settings,
    sources: Sequence[SourceSetting],
    only_adds_records: bool = False,
    ignored_in: IgnoredPathFinder = ignored_by_git,
) -> IndexReport:
    if settings.kb_enrich and not settings.model:
        raise PawlError("Enriching needs a language model. Pass --model, or take `enrich` out of [kb].")
    with ExitStack() as stack:
        base, enricher = stack.enter_context(closing(KnowledgeBase(settings, purpose="adding"))), None
        if settings.kb_enrich and settings.model:
            enricher = stack.enter_context(closing(ModelEnricher(open_model(settings.model, settings), settings)))
        base.ensure_index()  # A download shows its own progress.
        indexer = Indexer(
            base, _as_words(stack.enter_context(showing_progress())), enricher, ignored_in, CheckoutFinder()
        )
        return indexer.add_all(sources, only_adds_records)


def _as_words(show_progress: Show) -> OnIndexProgress:
    def on_progress(report: IndexReport, share: float) -> None:
        read = report.added + report.updated + report.unchanged
        show_progress(f"{count_of(read, 'document')} read, {count_of(report.embedded, 'chunk')} embedded", share)

    return on_progress


def described(report: IndexReport) -> str:
    counts = ", ".join(f"{getattr(report, name):,} {name}" for name in ("added", "updated", "unchanged", "removed"))
    unread = set(report.skipped) - set(report.ignored)
    kinds = ", ".join(sorted({Path(file).suffix or Path(file).name for file in unread}))
    skipped = f" Passed over: {count_of(len(unread), 'file')} ({one_line(kinds)})." if unread else ""
    skipped += _left_out("ignored by git", report.ignored) + _left_out("not published", report.unpublished)
    for each in report.problems[:_PROBLEMS_SHOWN]:
        say(f"pawl: {one_line(each['source'], 300)} {each['problem']}")
    problems = f" {count_of(len(report.problems), 'problem')}." if report.problems else ""
    return f"Documents: {counts}. Embedded {count_of(report.embedded, 'chunk')}.{skipped}{problems}"


def _left_out(reason: str, places: list[str]) -> str:
    if not places:
        return ""
    names = [one_line(place.removeprefix(f"{Path.cwd()}/"), 100) for place in places[:_NAMES_SHOWN]]
    more = f" and {len(places) - len(names):,} more" if len(places) > len(names) else ""
    return f" Left out, as {reason}: {', '.join(names)}{more}."


def _conclude(report: IndexReport, as_json: bool) -> int:
    show(asdict(report), described(report), as_json)
    return NOT_DONE if report.problems else DONE


def remove(arguments: Namespace) -> int:
    with closing(KnowledgeBase(settings_of(arguments))) as base:
        base.guarded(base.manifest)
        named = base.guarded(lambda: _named_by(list(map(replace_surrogates, arguments.ids)), base))
        if found := list(dict.fromkeys(name for names in named.values() for name in names)):
            base.delete(found)
            base.compact()
    missing = [each for each, names in named.items() if not names]
    for each in missing:
        say(f"pawl: No document is called '{one_line(each, 200)}'. `pawl kb list` has the ids.")
    show({"removed": found, "missing": missing}, f"Removed {count_of(len(found), 'document')}.", arguments.json)
    return NOT_DONE if missing else DONE


def _named_by(ids: list[str], base: KnowledgeBase) -> dict[str, list[str]]:
    """One that ends in `*` stands for all that start as it does, unless a document has that very id."""
    known = sorted(base.store.stamps()) if any(each.endswith("*") for each in ids) else []
    starts = {each: [name for name in known if name.startswith(each[:-1])] for each in ids if each.endswith("*")}
    exact = base.store.documents(ids)
    return {each: [each] if each in exact else starts.get(each, []) for each in ids}


def init(arguments: Namespace) -> int:
    for unknown in set(arguments.steps) - set(STEPS):
        raise PawlError(f"There is no step '{one_line(unknown, 40)}'. Give any of: {', '.join(STEPS)}.")
    done = {}
    with closing(KnowledgeBase(settings_of(arguments), purpose="adding")) as base, showing_progress() as show_progress:
        set_up = IndexSetup(base, parse_duration_flag("--wait", arguments.wait), say, _as_words(show_progress))
        for step, outcome in set_up.run(arguments.steps):
            say(f"{step:<10} {outcome}")
            done[step] = outcome
    advice = (
        f'Try: pawl kb search "can\'t log in"{base.index_flag}' if "sample article" in done.get("seed", "") else "Done."
    )
    show({"index": base.name, "store": base.store.location, "steps": done}, advice, arguments.json)
    return DONE


def reembed(arguments: Namespace) -> int:
    with closing(KnowledgeBase(settings_of(arguments))) as base, showing_progress() as show_progress:
        embedder_migration.reembed(
            base, lambda done, total: show_progress(f"{done:,} documents embedded", done / total)
        )
        embedder = base.manifest().embedder
        count = base.store.count([])
    text = f"{count_of(count, 'document')} embedded with {embedder}."
    show({"index": base.name, "documents": count, "embedder": embedder}, text, arguments.json)
    return DONE
