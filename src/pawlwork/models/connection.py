"""Calls a provider through the model layer of pydantic-ai, which takes about a second to import."""

import warnings

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model as LibraryModel
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from pawlwork.errors import PawlError
from pawlwork.models.clients import make_library_model, prefers_responses_api
from pawlwork.models.conversion import from_library_response, to_library_messages, to_library_tool
from pawlwork.models.error_texts import NEEDS_RESPONSES_API
from pawlwork.models.messages import ModelReply, ModelRequest, OnText, ThinkingDelta
from pawlwork.models.model import ModelSpec, Sampling
from pawlwork.models.provider_errors import error_in_reply, provider_message, translate_error
from pawlwork.models.providers import gateway_url
from pawlwork.text import one_line

_NO_SUCH_ENDPOINT = (404, 405, 501)
_DROP_STALE_THOUGHTS = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}

# The library warns about settings that a model ignores. A user can do nothing about that.
warnings.filterwarnings("ignore", category=exceptions.UnsupportedSettingWarning)


class Connection:
    def __init__(self, spec: ModelSpec, served_spec: ModelSpec) -> None:
        """`spec` is the model as the user named it, and `served_spec` as the provider is asked for it."""
        self.spec = spec
        self._uses_responses_api = prefers_responses_api(spec)
        self._may_change_api = spec.provider in (None, "openai")
        try:
            self._model = make_library_model(served_spec, self._uses_responses_api)
        except (exceptions.UserError, ImportError) as error:
            raise PawlError(f"Cannot use {spec}: {one_line(str(error), 300)}") from None

    async def reply(self, request: ModelRequest, sampling: Sampling | None, on_text: OnText) -> ModelReply:
        settings = self._call_settings(request, sampling)
        model = self._model
        tools = [to_library_tool(tool) for tool in request.tools]
        has_started = False
        try:
            async with model_request_stream(
                model,
                to_library_messages(request, model),
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream:
                async for event in stream:
                    has_started = True
                    on_text(_streamed_text(event))
                response = stream.get()
        except (exceptions.ModelAPIError, exceptions.UnexpectedModelBehavior, exceptions.UserError) as error:
            if not has_started and self._change_api_after(error, model):
                return await self.reply(request, sampling, on_text)
            raise translate_error(self.spec, error, has_started) from error
        failure = error_in_reply(self.spec, response)
        if failure:
            raise failure
        return from_library_response(response)

    def _call_settings(self, request: ModelRequest, sampling: Sampling | None) -> ModelSettings:
        settings = ModelSettings(max_tokens=request.max_tokens, max_retries=0, cache=True)
        if sampling:
            settings["temperature"] = sampling.temperature
            settings["top_p"] = sampling.top_p
        if self.spec.provider == "deepseek":
            settings["thinking"] = True
        # Such a model rejects its earlier thoughts once the history before them has been shortened.
        if self._model.profile.get("anthropic_binds_thinking_blocks"):
            settings["anthropic_thinking"] = _DROP_STALE_THOUGHTS  # type: ignore[typeddict-unknown-key]
        return settings

    def _change_api_after(self, error: Exception, failed_model: LibraryModel) -> bool:
        """A gateway may lack the Responses API, or have a model that needs it under a name that does not tell."""
        if failed_model is not self._model:
            return True  # A concurrent call has changed it.
        if not self._may_change_api or not isinstance(error, exceptions.ModelHTTPError):
            return False
        if self._uses_responses_api:
            is_wrong_api = error.status_code in _NO_SUCH_ENDPOINT and bool(gateway_url(self.spec))
        else:
            is_wrong_api = bool(NEEDS_RESPONSES_API.search(provider_message(error)))
        if is_wrong_api:
            self._may_change_api = False
            self._uses_responses_api = not self._uses_responses_api
            self._model = make_library_model(self.spec, self._uses_responses_api)
        return is_wrong_api


def _streamed_text(event: messages.ModelResponseStreamEvent) -> str:
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return text
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return text
        case messages.PartStartEvent(part=messages.ThinkingPart(content=thought)):
            return ThinkingDelta(thought)
        case messages.PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=thought_delta)):
            return ThinkingDelta(thought_delta or "")
    return ""
