"""An embedder behind an OpenAI-compatible address."""

import os
import re
import time
from collections.abc import Sequence
from functools import cached_property

import httpx2
import numpy as np

from pawlwork.errors import PawlError
from pawlwork.models.embedding.embedder import Vectors, normalise_vectors
from pawlwork.models.messages import estimate_tokens
from pawlwork.models.providers import ollama_url
from pawlwork.text import one_line

_TEXTS_A_REQUEST = 64
_PAUSES = (0.5, 2, 8, 20)


class EndpointEmbedder:
    window = 400  # By an estimate that is high, so it fits the 512 tokens of the smaller models.

    def __init__(self, name: str, url: str | None) -> None:
        provider, _, model = name.partition(":") if name.startswith(("openai:", "ollama:")) else ("", "", name)
        self.name, self._model, self.is_english_only = name, model, bool(re.search(r"(?i)all-minilm|-en(-|$)", name))
        usual = (
            ollama_url() if provider == "ollama" else os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        )
        self._url = f"{(url or usual).rstrip('/')}/embeddings"
        self._key_variable = "OPENAI_API_KEY" if provider == "openai" and not url else "PAWL_EMBEDDER_KEY"

    def count(self, text: str) -> int:
        return estimate_tokens(text)

    @cached_property
    def _client(self) -> httpx2.Client:
        key = os.environ.get(self._key_variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise PawlError(f"{self._key_variable} holds characters that no key has. Copy the key again.")
        is_plain = self._url.startswith("http://")  # Loading the certificates is slow.
        return httpx2.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=120, verify=not is_plain
        )

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        fitted = [text.encode()[: self.window * 4].decode(errors="ignore") or " " for text in texts]
        batches = [fitted[start : start + _TEXTS_A_REQUEST] for start in range(0, len(fitted), _TEXTS_A_REQUEST)]
        return normalise_vectors(np.concatenate([self._vectors(self._post(batch), len(batch)) for batch in batches]))

    def _post(self, texts: list[str]) -> httpx2.Response:
        for pause in (*_PAUSES, None):
            try:
                response = self._client.post(self._url, json={"model": self._model, "input": texts})
            except httpx2.HTTPError as error:
                cause, asked = f"cannot be reached ({one_line(str(error), 100)})", ""
                if isinstance(error, httpx2.ConnectError):
                    break
            else:
                if response.is_success:
                    return response
                cause, asked = f"answers with status {response.status_code}", response.headers.get("retry-after", "")
                if response.status_code != 429 and not response.is_server_error:
                    advice = f"Set {self._key_variable}" if response.status_code in (401, 403) else "Check its name"
                    raise PawlError(f"The embedder {self.name} at {self._url} {cause}. {advice}.")
            if pause:
                time.sleep(min(int(asked), 60) if asked.isdecimal() else pause)
        raise PawlError(f"The embedder {self.name} at {self._url} {cause}. Check the address, or try again later.")

    def _vectors(self, response: httpx2.Response, count: int) -> Vectors:
        try:
            rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except (ValueError, KeyError, TypeError, AttributeError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
            raise PawlError(f"{self._url} did not answer with a vector for each text. Check the address.")
        return vectors
