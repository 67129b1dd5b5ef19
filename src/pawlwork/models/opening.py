"""Turns a model's name into a model. Each kind's libraries are imported only when it is used."""

from pawlwork.config.settings import Settings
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
