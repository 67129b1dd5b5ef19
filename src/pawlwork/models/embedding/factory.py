"""Opens an embedder by its name. The libraries for each kind of embedder are imported only when it is used."""

from pawlwork.models.embedding.embedder import ENDPOINT_PREFIXES, Embedder


def open_embedder(name: str, url: str | None) -> Embedder:
    """The model is not loaded until it is needed, so a keyword search does not pay for it."""
    if url or name.startswith(ENDPOINT_PREFIXES):
        from pawlwork.models.embedding.endpoint import EndpointEmbedder

        return EndpointEmbedder(name, url)
    from pawlwork.models.embedding.local import LocalEmbedder

    return LocalEmbedder(name)
