"""A language model that OpenSearch calls, through a connector and a pipeline with its RAG processor.

That processor can only quote whole fields of a hit, which here would be whole documents. So it gets no hits, and its
question carries the passages that Pawlwork chose. The answer can then be checked against exactly those.
"""

import asyncio
import json
from contextlib import suppress

from pawlwork.errors import PawlError
from pawlwork.knowledge.stores.opensearch_models import ClusterModels
from pawlwork.knowledge.stores.opensearch_schema import JsonObject
from pawlwork.knowledge.stores.opensearch_transport import OpenSearchTransport
from pawlwork.models.messages import ModelReply, ModelRequest, OnText, TextPart
from pawlwork.models.model import ModelSpec, Pricing
from pawlwork.models.providers import HOSTED_PROVIDERS, gateway_url, key_variable, ollama_url, read_api_key
from pawlwork.templates import render

_DEFAULT_CONTEXT_WINDOW = 8192  # The cluster does not tell it. Passages take a quarter, which any model has room for.
_REPLY_TIMEOUT_SECONDS = 240
_HOSTED_URLS = {"openai": "https://api.openai.com/v1", "deepseek": "https://api.deepseek.com/v1"}


class OpenSearchModel:
    has_tools = False
    pricing: Pricing | None = None

    def __init__(self, transport: OpenSearchTransport, index: str, context_window: int | None) -> None:
        self._transport = transport
        self._index = index
        self._name = f"{index}.answer"  # Of both the pipeline and the model.
        self.spec = ModelSpec("opensearch", self._name)
        self.context_window = context_window or _DEFAULT_CONTEXT_WINDOW

    def preload(self) -> None:
        """The cluster holds the model."""

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        # The processor of OpenSearch 2.19 ignores a system prompt that comes with a request.
        text = await asyncio.to_thread(self._ask, f"{request.system}\n\n{request.prompt}", self._name)
        on_text(text)
        return ModelReply(parts=[TextPart(text=text)])

    def connect(self, spec: ModelSpec, test_prompt: str, wait_seconds: float) -> None:
        """Have the cluster answer with this model from now on. If it fails the test, the earlier one stays."""
        models = ClusterModels(self._transport, self._name, wait_seconds)
        model_id = models.register({"function_name": "remote", "connector": _connector(spec)})
        try:
            models.deploy(model_id)
            if not self._ask(test_prompt, _pipeline(model_id)):
                raise PawlError(f"{spec} answered with nothing. Try another model.")
            self._transport.request("PUT", f"/_search/pipeline/{self._name}", _pipeline(model_id))
        except PawlError:
            with suppress(PawlError):  # The next run deletes it.
                models.delete(model_id)
            raise
        for earlier_id in set(models.ids()) - {model_id}:
            models.delete(earlier_id)

    def _ask(self, question: str, pipeline: str | JsonObject) -> str:
        # The connector would take this for one of its placeholders.
        question = question.replace("${parameters.", "${ parameters.")
        body = {"size": 0, "search_pipeline": pipeline, "ext": {"generative_qa_parameters": {"llm_question": question}}}
        result = self._transport.request("POST", f"/{self._index}/_search", body)
        answer = result.get("ext", {}).get("retrieval_augmented_generation", {}).get("answer")
        if answer is None:
            raise PawlError(f"The model behind {self.spec} gave an error in place of an answer. Look at its log.")
        return str(answer)


def _pipeline(model_id: str) -> JsonObject:
    processor = {
        "model_id": model_id,
        "llm_model": "chat",  # This only chooses OpenAI's format. The connector has the model's name.
        "context_field_list": ["text"],
        "system_prompt": render(__package__, "cluster_answer"),
    }
    return {"response_processors": [{"retrieval_augmented_generation": processor}]}


def _connector(spec: ModelSpec) -> JsonObject:
    """The key goes only into `credential`, which the cluster encrypts and never shows."""
    if spec.provider not in (None, "ollama", *_HOSTED_URLS):
        raise PawlError(
            f"OpenSearch cannot call {spec}. Give openai:NAME, deepseek:NAME, ollama:NAME, "
            "or a name with the --base-url of an OpenAI-compatible endpoint."
        )
    key = read_api_key(key_variable(spec))
    if spec.provider in HOSTED_PROVIDERS and not key:
        raise PawlError(f"{spec} needs a key. Set {key_variable(spec)}.")
    base_url = gateway_url(spec) or _HOSTED_URLS.get(str(spec.provider)) or ollama_url()
    action = {
        "action_type": "predict",
        "method": "POST",
        "url": f"{base_url.rstrip('/')}/chat/completions",
        "headers": {"Authorization": "Bearer ${credential.key}"} if key else {},
        "request_body": '{"model": ' + json.dumps(spec.name) + ', "messages": ${parameters.messages}}',
    }
    return {
        "name": "Pawlwork",
        "version": "1",
        "protocol": "http",
        "credential": {"key": key or "none"},  # It must not be empty.
        "client_config": {"read_timeout": _REPLY_TIMEOUT_SECONDS},
        "actions": [action],
    }
