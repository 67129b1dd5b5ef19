"""Gets an open model's weights from the hub, and keeps a quantised copy of them beside the hub's cache."""

import asyncio
import hashlib
import os
import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import huggingface_hub

from pawlwork.engine.locks import try_lock
from pawlwork.errors import PawlError
from pawlwork.home import expand_path
from pawlwork.models import hub
from pawlwork.models.messages import OnText
from pawlwork.text import one_line

# On an AVX2 processor, Q4K reads prompts at least twice as fast as Q4_0, Q8_0 and Q8K.
QUANTISATION = "Q4K"
_QUANTISE_SCRIPT = """
import sys
from mistralrs import Runner, Which
weights, target, quantisation = sys.argv[1:]
Runner(Which.Plain(weights, write_uqff=target), in_situ_quant=quantisation, token_source="none")
"""


def fetch_weights(name: str) -> Path:
    """The folder with that name, or else the folder of the hub's model, which is downloaded if needed."""
    local_folder = expand_path(name)
    if local_folder.is_dir():
        return local_folder.resolve()
    folder = hub.fetch_model_folder(name, _choose_files, _is_complete)
    if not folder:
        raise PawlError(f"{name} has no safetensors weights and tokenizer.json. Name a model that does.")
    return folder


async def quantised_shards(weights: Path, on_progress: OnText) -> list[Path]:
    """The files of the quantised copy. The first process that needs it makes it, while any others wait."""
    folder = huggingface_hub.cached_assets_path("pawlwork", "quantised", _cache_key(weights))
    ready = folder / "ready"
    if not ready.exists():
        on_progress("preparing the model for this machine, once; it takes a minute or two")
    while not (lock := try_lock(folder / "lock")):
        await asyncio.sleep(1)
    with lock:
        if not ready.exists():
            for abandoned in folder.glob("draft-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            # Each attempt gets a new folder, because the subprocess of a killed run may still write to the last one.
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder))
            await _quantise(weights, draft)
            draft.rename(ready)
    return sorted(ready.glob("*.uqff"))


def _choose_files(files: list[str]) -> list[str]:
    top_level_files = [file for file in files if "/" not in file]
    chosen = []
    # The weights come last, so that their presence shows that the download is complete.
    for suffix in (".json", ".jinja", ".safetensors"):
        chosen += [file for file in top_level_files if file.endswith(suffix)]
    return chosen


def _is_complete(folder: Path) -> bool:
    shard_names = [path.stem for path in folder.glob("*.safetensors")]
    expected_shards = 1
    if shard_names and "-of-" in shard_names[0]:  # As in model-00001-of-00002.
        expected_shards = int(shard_names[0].rpartition("-of-")[2])
    if len(shard_names) < expected_shards:
        return False
    return (folder / "config.json").exists() and (folder / "tokenizer.json").exists()


def _cache_key(weights: Path) -> str:
    stamps = []
    for path in sorted(weights.glob("*.safetensors")):
        stat = path.stat()
        stamps.append((path.name, stat.st_size, stat.st_mtime))
    inputs = (str(weights), stamps, version("mistralrs"), QUANTISATION)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


async def _quantise(weights: Path, target: Path) -> None:
    # The engine holds the interpreter lock while it loads. In this process, that would block progress and Ctrl-C.
    arguments = [str(weights), str(target / "weights.uqff"), QUANTISATION]
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-c",
        _QUANTISE_SCRIPT,
        *arguments,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        env=os.environ | {"RUST_LOG": "error", "RUST_BACKTRACE": "0"},
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        lines = output.decode(errors="replace").strip().splitlines()
        cause = lines[-1] if lines else "it was killed, perhaps out of memory"
        raise PawlError(f"Cannot load the model in {weights}: {one_line(cause, 200)}. Try a smaller one.")
