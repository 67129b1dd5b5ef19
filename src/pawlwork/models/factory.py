"""Opens a model by its name. The libraries for each kind of model are imported only when that kind is used."""

from collections.abc import Iterable

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.model import Model
from pawlwork.models.providers import parse_model


def open_model(name: str, settings: Settings) -> Model:
    """This checks the name, the key and the installed libraries. It makes no call, and loads as little as it can."""
    spec = parse_model(name, settings)
    if spec.provider == "local":
        from pawlwork.models.embedded import EmbeddedModel

        return EmbeddedModel(spec, settings)
    if spec.provider == "ollama":
        from pawlwork.models.ollama import OllamaModel

        return OllamaModel(spec, settings)
    from pawlwork.models.remote import RemoteModel

    return RemoteModel(spec, settings)


def require_prices(models: Iterable[Model], settings: Settings, limit: str, instead: str) -> None:
    """Raise if the user has set the cost limit named `limit`, and a model has no price to enforce it with.

    A default limit applies only where the price is known. `instead` is the alternative that the message offers.
    """
    if getattr(settings, limit) in ("default", None):
        return
    for model in models:
        if not model.pricing:
            raise PawlError(
                f"{model.spec} has no known price, so {limit} cannot hold. "
                f"Set input_price and output_price, or {instead}."
            )
