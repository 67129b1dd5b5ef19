"""Reads the images that a user gives with a prompt."""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.models.messages import Image
from pawlwork.models.model import Model

MAX_IMAGES = 10
MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, which is the lowest limit among the providers.
# The formats that every provider reads. They go by the content, since a provider refuses a wrong media type.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def read_images(paths: Sequence[Path]) -> list[Image]:
    if len(paths) > MAX_IMAGES:
        raise PawlError(f"A prompt takes {MAX_IMAGES} images at most. Give fewer.")
    return [_read_image(path) for path in paths]


def _read_image(path: Path) -> Image:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_IMAGE_BYTES + 1)
    except OSError as error:
        raise PawlError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_IMAGE_BYTES:
        raise PawlError(f"{path} is over the limit of {MAX_IMAGE_BYTES:,} bytes. Scale it down.")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, data):
            return Image(name=path.name, media_type=media_type, data=b64encode(data).decode())
    raise PawlError(f"{path} is not a PNG, JPEG, GIF or WebP image. Save it as one.")


def require_vision(models: Iterable[Model], has_outside_agent: bool) -> None:
    """Raises for those that would never get the images. A provider refuses them itself if its model cannot see."""
    if has_outside_agent:
        raise PawlError("Only the built-in agent can be given images. Pass --agent builtin, or leave --image out.")
    for model in models:
        if model.spec.is_small:
            raise PawlError(f"{model.spec} cannot see images. Choose another model, or leave --image out.")
