"""Opens a store by its address. Each kind's libraries are imported only when it is used."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from pawlwork.errors import PawlError
from pawlwork.extras import install_advice
from pawlwork.home import expand_path, index_file
from pawlwork.knowledge.stores.store import Store
from pawlwork.text import one_line


def open_store(url: str | None, index: str) -> Store:
    """It connects to nothing yet."""
    scheme, has_scheme, rest = (url or "").partition("://")
    if not has_scheme or scheme == "sqlite":
        from pawlwork.knowledge.stores.sqlite import SqliteStore

        folder = (rest if has_scheme else url) if url != "sqlite" else None
        return SqliteStore(index_file(index, expand_path(folder).absolute() if folder else None))
    if scheme in ("http", "https", "opensearch", "opensearch+http", "opensearch+https"):
        from pawlwork.knowledge.stores.opensearch import OpenSearchStore

        is_local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        plain = "http" if is_local else "https"
        return OpenSearchStore(f"{plain if scheme == 'opensearch' else scheme.rpartition('+')[2]}://{rest}", index)
    if scheme in ("s3", "lance"):
        if not find_spec("lancedb"):
            raise PawlError(f"That store needs the 'lance' extra. {install_advice('lance')}")
        from pawlwork.knowledge.stores.lance import LanceStore

        return LanceStore(f"s3://{rest}" if scheme == "s3" else str(expand_path(rest).absolute()), index)
    raise PawlError(f"No store is called {one_line(scheme, 40)}. Give a folder, https:// for OpenSearch, or s3://.")
