"""An embedder behind an OpenAI-compatible endpoint."""

import os
from collections.abc import Sequence
from functools import cached_property

import httpx2
import numpy as np
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from pawlwork.errors import PawlError
from pawlwork.models.embedding.embedder import ENDPOINT_PREFIXES, ENGLISH_ONLY_NAME, Vectors, normalise_vectors
from pawlwork.models.messages import estimate_tokens
from pawlwork.models.providers import ollama_url, read_api_key
from pawlwork.models.retries import error_being_retried
from pawlwork.text import one_line

_TEXTS_PER_REQUEST = 64
_MAX_BYTES_PER_TOKEN = 4
_MAX_ATTEMPTS = 5
_BACKOFF = wait_exponential(multiplier=0.5, exp_base=4, max=20)  # 0.5, 2, 8 and 20 seconds.
_MAX_RETRY_AFTER_SECONDS = 60


class _EndpointUnavailable(Exception):
    """The message completes a sentence that starts with the embedder's name."""

    def __init__(self, message: str, *, is_transient: bool = True, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.is_transient = is_transient
        self.retry_after = retry_after


class EndpointEmbedder:
    window = 400  # Tokens are overestimated, so this fits the 512 tokens of the smaller models.

    def __init__(self, name: str, url: str | None) -> None:
        self.name = name
        self.is_english_only = bool(ENGLISH_ONLY_NAME.search(name))
        provider = ""
        self._model = name
        if name.startswith(ENDPOINT_PREFIXES):
            provider, _, self._model = name.partition(":")
        base_url = url or _default_url(provider)
        self._url = f"{base_url.rstrip('/')}/embeddings"
        self._key_variable = "OPENAI_API_KEY" if provider == "openai" and not url else "PAWL_EMBEDDER_KEY"

    def count(self, text: str) -> int:
        return estimate_tokens(text)

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        inputs = [self._truncate(text) for text in texts]
        batches = []
        for start in range(0, len(inputs), _TEXTS_PER_REQUEST):
            batch = inputs[start : start + _TEXTS_PER_REQUEST]
            response = self._post_with_retries(batch)
            batches.append(self._read_vectors(response, len(batch)))
        return normalise_vectors(np.concatenate(batches))

    def _truncate(self, text: str) -> str:
        truncated = text.encode()[: self.window * _MAX_BYTES_PER_TOKEN].decode(errors="ignore")
        return truncated or " "  # Endpoints reject an empty text.

    @cached_property
    def _client(self) -> httpx2.Client:
        headers = {}
        key = read_api_key(self._key_variable)
        if key:
            headers["Authorization"] = f"Bearer {key}"
        # Loading the certificates is slow, and plain HTTP does not need them.
        is_plain_http = self._url.startswith("http://")
        return httpx2.Client(headers=headers, timeout=120, verify=not is_plain_http)

    def _post_with_retries(self, texts: list[str]) -> httpx2.Response:
        retrying = Retrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=_retry_delay,
            reraise=True,
        )
        try:
            return retrying(self._post, texts)
        except _EndpointUnavailable as error:
            raise self._error(str(error), "Check the address, or try again later") from None

    def _post(self, texts: list[str]) -> httpx2.Response:
        try:
            response = self._client.post(self._url, json={"model": self._model, "input": texts})
        except httpx2.HTTPError as error:
            cause = f"cannot be reached ({one_line(str(error), 100)})"
            raise _EndpointUnavailable(cause, is_transient=not isinstance(error, httpx2.ConnectError)) from None
        if response.is_success:
            return response
        cause = f"answers with status {response.status_code}"
        if response.status_code == 429 or response.is_server_error:
            header = response.headers.get("retry-after", "")
            raise _EndpointUnavailable(cause, retry_after=int(header) if header.isdecimal() else None)
        if response.status_code in (401, 403):
            raise self._error(cause, f"Set {self._key_variable}")
        raise self._error(cause, "Check its name")

    def _read_vectors(self, response: httpx2.Response, expected_count: int) -> Vectors:
        bad_answer = PawlError(f"{self._url} did not answer with a vector for each text. Check the address.")
        try:
            rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise bad_answer from None
        if vectors.ndim != 2 or len(vectors) != expected_count or not vectors.size or not np.isfinite(vectors).all():
            raise bad_answer
        return vectors

    def _error(self, cause: str, advice: str) -> PawlError:
        return PawlError(f"The embedder {self.name} at {self._url} {cause}. {advice}.")


def _default_url(provider: str) -> str:
    if provider == "ollama":
        return ollama_url()
    return os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, _EndpointUnavailable) and error.is_transient


def _retry_delay(retry: RetryCallState) -> float:
    retry_after = error_being_retried(retry, _EndpointUnavailable).retry_after
    if retry_after is None:
        return _BACKOFF(retry)
    return min(retry_after, _MAX_RETRY_AFTER_SECONDS)
