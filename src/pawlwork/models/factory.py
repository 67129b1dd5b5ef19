"""Turns a model's name into a model. Each kind's libraries are imported only when it is used."""

from collections.abc import Iterable

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.model import Model
from pawlwork.models.providers import parse_model


def open_model(name: str, settings: Settings) -> Model:
    """Checks the name, the key and the install. It makes no call and downloads nothing."""
    spec = parse_model(name, settings)
    if spec.provider == "local":
        from pawlwork.models.embedded import EmbeddedModel

        return EmbeddedModel(spec, settings)
    from pawlwork.models.remote import RemoteModel

    return RemoteModel(spec, settings)


def require_prices(models: Iterable[Model], settings: Settings, limit: str, instead: str) -> None:
    """`limit` names a cap on cost. Its default applies only where the price is known, but the user's own must hold."""
    if getattr(settings, limit) in ("default", None):
        return
    for model in models:
        if not model.pricing:
            raise PawlError(
                f"{model.spec} has no known price, so {limit} cannot hold. "
                f"Set input_price and output_price, or {instead}."
            )
