"""`pawl kb init`: five steps, each of which waits for what it needs, can run alone, and is safe to run again."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pawlwork import knowledge
from pawlwork.config.settings import SourceSetting
from pawlwork.errors import PawlError
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.indexer import Indexer, OnIndexProgress
from pawlwork.knowledge.stores.store import Manifest
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import count_of, format_duration

STEPS = ("template", "embedding", "connector", "pipeline", "seed")
SAMPLES = SourceSetting(path=str(Path(knowledge.__file__).with_name("samples")), meta={"sample": True})
# The step before each, and the part of the manifest that shows it done. They write it one after another.
_NEEDS = {
    "embedding": ("template", "format"),
    "connector": ("embedding", "embedder"),
    "pipeline": ("embedding", "embedder"),
    "seed": ("pipeline", "chunking"),
}


class IndexSetup:
    def __init__(
        self, base: KnowledgeBase, patience: float, say: Callable[[str], None], on_progress: OnIndexProgress
    ) -> None:
        self._base, self._patience, self._say, self._on_progress = base, patience, say, on_progress
        self.has_seeded = False

    def run(self, named: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Each step, and what came of it. With none named, all that make sense are taken."""
        for step in (each for each in STEPS if each in (named or STEPS)):
            manifest = self._wait(step)
            match step:
                case "template":
                    self._base.store.create()
                    yield step, f"the index '{self._base.name}' is at {self._base.store.location}"
                case "embedding":
                    manifest = self._base.record_embedder(manifest)
                    yield step, f"{manifest.embedder} works, with {manifest.dimension} dimensions"
                case "connector":
                    yield step, self._connect(is_named=bool(named))
                case "pipeline":
                    manifest = self._base.record_pipeline(manifest)
                    self._see_it_stay(bool(named), chunking=manifest.chunking, fusion=manifest.fusion)
                    yield step, f"chunking {manifest.chunking}, fusion {manifest.fusion}"
                case "seed":
                    yield step, self._seed(is_named=bool(named))

    def _wait(self, step: str) -> Manifest:
        earlier, sign = _NEEDS.get(step, ("", ""))
        deadline, has_said = time.monotonic() + self._patience, False
        while True:
            try:
                manifest = self._base.store.manifest()
                if not earlier or (manifest and getattr(manifest, sign)):
                    return manifest or Manifest()
                lack = f"It needs the step {earlier}. Run `pawl kb init {earlier}{self._base.index_flag}`."
            except PawlError as error:
                if "://" not in self._base.store.location:  # Only a server may be yet to start.
                    raise
                lack = str(error)
            if time.monotonic() >= deadline:
                raise PawlError(f"The step {step} waited {format_duration(self._patience)}. {lack}")
            if not has_said:
                self._say(f"{step} waits for up to {format_duration(self._patience)}. {lack}")
            has_said = True
            time.sleep(min(1, self._patience / 20))

    def _connect(self, is_named: bool) -> str:
        if not (name := self._base.settings.model):
            if is_named:
                raise PawlError("The step connector needs a language model. Pass --model PROVIDER:NAME.")
            return "skipped, since no language model is chosen; searching needs none"
        model = open_model(name, self._base.settings)
        request = ModelRequest(
            "This tests the connection.", "Reply with the word: ready", max_tokens=1024, enough_tokens=5
        )
        if not asyncio.run(ask_model(model, request)).parts:
            raise PawlError(f"{model.spec} answered with nothing. Try another model.")
        self._base.store.save_manifest(self._base.manifest().model_copy(update={"connector": str(model.spec)}))
        self._see_it_stay(is_named, connector=str(model.spec))
        return f"{model.spec} answers"

    def _see_it_stay(self, is_named: bool, **recorded: object) -> None:
        """As jobs, connector and pipeline write the manifest at one moment, and no server here can lock it."""
        if is_named and "://" in self._base.store.location:
            time.sleep(1)
            found = self._base.manifest()
            if (mended := found.model_copy(update=recorded)) != found:
                self._base.store.save_manifest(mended)

    def _seed(self, is_named: bool) -> str:
        base = self._base
        if not is_named and base.store.count([]) and not base.store.count([["sample=true"]]):
            command = f"pawl kb init seed{base.index_flag}"
            return f"skipped, since the index has documents of your own; `{command}` adds them anyway"
        report = Indexer(base, self._on_progress).add_all([SAMPLES])
        self.has_seeded = True
        articles = count_of(report.added + report.updated + report.unchanged, "sample article")
        return f"{articles}, {report.added} of them new"
