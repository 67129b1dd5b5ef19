"""An embedder that runs inside OpenSearch, and the pipelines that embed documents and fuse rankings there."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import numpy as np

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import digest_of
from pawlwork.knowledge.stores.opensearch_models import ClusterModels
from pawlwork.knowledge.stores.opensearch_schema import ingest_processors
from pawlwork.knowledge.stores.opensearch_transport import OpenSearchTransport
from pawlwork.models.embedding.embedder import OPENSEARCH_PREFIX, Vectors, normalise_vectors
from pawlwork.models.messages import estimate_tokens

HYBRID_PIPELINE = "pawlwork-hybrid"

_PRETRAINED = {"version": "1.0.1", "model_format": "ONNX"}  # OpenSearch publishes each sentence transformer as this.
_ENGLISH_ONLY_NAME = re.compile(r"^huggingface/(?!.*multilingual)")  # True of all that OpenSearch publishes.
# OpenSearch 2 has no z-score.
_NORMALIZATION = {"normalization": {"technique": "min_max"}, "combination": {"technique": "arithmetic_mean"}}


def ingest_pipeline_name(embedder: str) -> str:
    """All indexes with one embedder share a pipeline, so an index can be copied or dropped without it."""
    return f"pawlwork-embed-{digest_of(embedder)}"


class OpenSearchEmbedder:
    window = 192  # The cluster does not tell it. Tokens are overestimated, so this is about the smallest models' 128.
    fusion = "min-max in OpenSearch"

    def __init__(self, transport: OpenSearchTransport, name: str) -> None:
        self.name = name
        self._transport = transport
        self._model = name.removeprefix(OPENSEARCH_PREFIX)
        self._is_pretrained = "/" in self._model  # Otherwise it is a model's id.
        self.is_english_only = bool(_ENGLISH_ONLY_NAME.search(self._model))

    def count(self, text: str) -> int:
        return estimate_tokens(text)

    def embed(self, texts: Sequence[str], are_queries: bool = False) -> Vectors:
        """This is for queries. Documents are embedded by the ingest pipeline."""
        path = f"/_plugins/_ml/_predict/text_embedding/{quote(self._model_id(), safe='')}"
        request = {"text_docs": list(texts), "target_response": ["sentence_embedding"], "return_number": True}
        results = self._transport.request("POST", path, request)["inference_results"]
        rows = [output.get("data") for result in results for output in result["output"]]
        if len(rows) != len(texts) or not all(rows):
            raise PawlError(f"{self.name} did not answer with a vector for each text. Name a text embedding model.")
        return normalise_vectors(np.array(rows, np.float32))

    def deploy(self, wait_seconds: float) -> None:
        """Have the cluster download and load the model, unless it has done so."""
        models = ClusterModels(self._transport, self._model, wait_seconds)
        if self._is_pretrained and not models.ids():
            models.register(_PRETRAINED)
        models.deploy(self._model_id())

    def save_pipelines(self) -> None:
        ingest = {
            "description": f"Embeds Pawlwork's chunks with {self._model}",
            "processors": ingest_processors(self._model_id()),
        }
        self._transport.request("PUT", f"/_ingest/pipeline/{ingest_pipeline_name(self.name)}", ingest)
        search = {"phase_results_processors": [{"normalization-processor": _NORMALIZATION}]}
        self._transport.request("PUT", f"/_search/pipeline/{HYBRID_PIPELINE}", search)

    def _model_id(self) -> str:
        """It is looked up every time, since a model that is registered again has a new id."""
        if not self._is_pretrained:
            return self._model
        ids = ClusterModels(self._transport, self._model).ids()
        if not ids:
            location = self._transport.location
            raise PawlError(f"OpenSearch at {location} no longer has {self._model}. Run `pawl kb init` again.")
        return ids[0]
