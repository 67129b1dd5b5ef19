"""Gets an open model's weights from the hub, and keeps a quantised copy beside the hub's cache."""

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

# Of Q4_0, Q4K, Q8_0 and Q8K, this reads prompts at least twice as fast as the others on an AVX2 processor.
QUANTISATION = "Q4K"


def fetch_weights(name: str) -> Path:
    """The folder of that name, or the hub's model, which is downloaded unless its cached copy is whole."""
    if (folder := expand_path(name)).is_dir():
        return folder.resolve()
    if whole := hub.whole_folder(name, _needed, _is_whole):
        return whole
    raise PawlError(f"{name} has no safetensors weights and tokenizer.json. Name a model that does.")


def _needed(files: list[str]) -> list[str]:
    # The weights come last, so that they mark a download that is whole.
    suffixes = (".json", ".jinja", ".safetensors")
    return [file for suffix in suffixes for file in files if file.endswith(suffix) and "/" not in file]


def _is_whole(folder: Path) -> bool:
    shards = [path.stem for path in folder.glob("*.safetensors")]
    expected = int(shards[0].rpartition("-of-")[2]) if shards and "-of-" in shards[0] else 1
    return len(shards) >= expected and all((folder / name).exists() for name in ("config.json", "tokenizer.json"))


async def quantised(weights: Path, on_progress: OnText) -> list[Path]:
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime) for path in sorted(weights.glob("*.safetensors"))]
    key = hashlib.sha256(repr((str(weights), stamps, version("mistralrs"), QUANTISATION)).encode()).hexdigest()
    folder = huggingface_hub.cached_assets_path("pawlwork", "quantised", key[:16])
    on_progress("preparing the model for this machine, once; it takes a minute or two")
    while not (lock := try_lock(folder / "lock")):
        await asyncio.sleep(1)
    with lock:
        if not (folder / "ready").exists():
            for abandoned in folder.glob("draft-*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            # A folder of its own, since the helper of a killed run may still be writing to the last one.
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=folder))
            await _quantise(weights, draft)
            draft.rename(folder / "ready")
    return sorted((folder / "ready").glob("*.uqff"))


async def _quantise(weights: Path, target: Path) -> None:
    # The engine holds the interpreter's lock while it loads, which here would block progress and Ctrl-C.
    script = (
        "import sys; from mistralrs import Runner, Which; weights, target, kind = sys.argv[1:]; "
        "Runner(Which.Plain(weights, write_uqff=target), in_situ_quant=kind, token_source='none')"
    )
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-c", script, weights, target / "weights.uqff", QUANTISATION),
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
        lines = output.decode(errors="replace").strip().splitlines() or ["it was killed, perhaps out of memory"]
        raise PawlError(f"Cannot load the model in {weights}: {one_line(lines[-1], 200)}. Try a smaller one.")
