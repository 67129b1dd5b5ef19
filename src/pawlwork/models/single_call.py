"""One question to a model outside any run, with the same patience for passing faults."""

import asyncio

from pawlwork.errors import PawlError
from pawlwork.models.messages import ModelReply, ModelRequest, OnText
from pawlwork.models.model import Model, ModelError, TransientModelError

_PAUSES = (0.5, 2, 8)
_LONGEST_PAUSE = 60


async def ask_model(model: Model, request: ModelRequest, on_text: OnText = lambda text: None) -> ModelReply:
    pauses = list(_PAUSES)
    while True:
        try:
            return await model.reply(request, on_text)
        except TransientModelError as fault:
            if not pauses or (fault.retry_after or 0) > _LONGEST_PAUSE:
                raise PawlError(f"{fault}. Check its address, or try again later.") from None
            await asyncio.sleep(max(pauses.pop(0), fault.retry_after or 0))
        except ModelError as error:
            raise PawlError(str(error)) from None
