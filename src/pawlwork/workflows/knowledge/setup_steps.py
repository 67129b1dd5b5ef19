"""`pawl kb init`: five steps. Each one waits for what it needs, can run alone, and is safe to run again."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pawlwork import knowledge
from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.errors import PawlError
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import facet
from pawlwork.knowledge.ingest.indexer import Indexer, OnIndexProgress
from pawlwork.knowledge.stores.store import Manifest
from pawlwork.models.embedding.embedder import OPENSEARCH_PREFIX
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.providers import parse_model
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import count_of, format_duration

STEPS = ("template", "embedding", "connector", "pipeline", "seed")
SAMPLES = SourceSetting(path=str(Path(knowledge.__file__).with_name("samples")), meta={"sample": True})


class _Prerequisite(NamedTuple):
    step: str
    is_done: Callable[[Manifest], bool]


_AFTER_EMBEDDING = _Prerequisite("embedding", lambda manifest: bool(manifest.embedder))
# The steps write the manifest one after another.
_PREREQUISITES = {
    "embedding": _Prerequisite("template", lambda manifest: bool(manifest.format)),
    "connector": _AFTER_EMBEDDING,
    "pipeline": _AFTER_EMBEDDING,
    "seed": _Prerequisite("pipeline", lambda manifest: bool(manifest.chunking)),
}


class SetupStepResult(NamedTuple):
    step: str
    outcome: str


class IndexSetup:
    def __init__(
        self, base: KnowledgeBase, wait_seconds: float, say: Callable[[str], None], on_progress: OnIndexProgress
    ) -> None:
        self._base = base
        self._wait_seconds = wait_seconds
        self._say = say
        self._on_progress = on_progress
        self.has_seeded = False

    def run(self, requested_steps: Sequence[str]) -> Iterator[SetupStepResult]:
        """Run the requested steps in their proper order. If none is requested, run all that make sense."""
        for step in STEPS:
            if requested_steps and step not in requested_steps:
                continue
            manifest = self._wait_until_ready_for(step)
            yield SetupStepResult(step, self._run_step(step, manifest, is_requested=bool(requested_steps)))

    def _run_step(self, step: str, manifest: Manifest, is_requested: bool) -> str:
        base = self._base
        match step:
            case "template":
                base.store.create()
                return f"the index '{base.name}' is at {base.store.location}"
            case "embedding":
                embedder = base.embedder(manifest).name
                if embedder.startswith(OPENSEARCH_PREFIX):
                    self._say(f"embedding waits for up to {format_duration(self._wait_seconds)} for {embedder}.")
                manifest = base.record_embedder(manifest, self._wait_seconds)
                return f"{manifest.embedder} works, with {manifest.dimension} dimensions"
            case "connector":
                return self._test_model(is_requested)
            case "pipeline":
                manifest = base.record_pipeline(manifest)
                if is_requested:
                    self._restore_if_overwritten(chunking=manifest.chunking, fusion=manifest.fusion)
                return f"chunking {manifest.chunking}, fusion {manifest.fusion}"
            case _:
                return self._seed(is_requested)

    def _wait_until_ready_for(self, step: str) -> Manifest:
        prerequisite = _PREREQUISITES.get(step)
        deadline = time.monotonic() + self._wait_seconds
        has_announced_wait = False
        while True:
            try:
                manifest = self._base.store.manifest()
                if not prerequisite:
                    return manifest or Manifest()
                if manifest and prerequisite.is_done(manifest):
                    return manifest
                command = f"pawl kb init {prerequisite.step}{self._base.index_flag}"
                obstacle = f"It needs the step {prerequisite.step}. Run `{command}`."
            except PawlError as error:
                if not self._base.store.is_remote:  # Only a server may still be starting.
                    raise
                obstacle = str(error)

            duration = format_duration(self._wait_seconds)
            if time.monotonic() >= deadline:
                raise PawlError(f"The step {step} waited {duration}. {obstacle}")
            if not has_announced_wait:
                self._say(f"{step} waits for up to {duration}. {obstacle}")
                has_announced_wait = True
            time.sleep(min(1, self._wait_seconds / 20))

    def _test_model(self, is_requested: bool) -> str:
        settings = self._base.settings
        if not settings.model:
            if is_requested:
                raise PawlError("The step connector needs a language model. Pass --model PROVIDER:NAME.")
            return "skipped, since no language model is chosen; searching needs none"
        spec = parse_model(settings.model, settings)
        request = ModelRequest(
            "This tests the connection.", "Reply with the word: ready", max_tokens=1024, enough_tokens=5
        )
        outcome = f"{spec} answers"
        if settings.kb_opensearch_answers:
            self._base.opensearch().language_model(None).connect(spec, request.prompt, self._wait_seconds)
            outcome += " through OpenSearch"
        elif not asyncio.run(ask_model(open_model(settings.model, settings), request)).parts:
            raise PawlError(f"{spec} answered with nothing. Try another model.")
        self._base.store.save_manifest(self._base.manifest().model_copy(update={"connector": str(spec)}))
        if is_requested:
            self._restore_if_overwritten(connector=str(spec))
        return outcome

    def _restore_if_overwritten(self, **saved_fields: object) -> None:
        """As separate jobs, `connector` and `pipeline` write the manifest at once, and no server can lock it."""
        if not self._base.store.is_remote:
            return
        time.sleep(1)
        manifest = self._base.manifest()
        restored = manifest.model_copy(update=saved_fields)
        if restored != manifest:
            self._base.store.save_manifest(restored)

    def _seed(self, is_requested: bool) -> str:
        store = self._base.store
        if not is_requested and store.count([]) and not store.count([[facet("sample", True)]]):
            command = f"pawl kb init seed{self._base.index_flag}"
            return f"skipped, since the index has documents of your own; `{command}` adds them anyway"
        report = Indexer(self._base, self._on_progress).add_all([SAMPLES])
        self.has_seeded = True
        articles = count_of(report.added + report.updated + report.unchanged, "sample article")
        return f"{articles}, {report.added} of them new"
