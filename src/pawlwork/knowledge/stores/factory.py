"""Opens a store by its URL. The libraries for each kind of store are imported only when it is used."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from pawlwork.errors import PawlError
from pawlwork.extras import install_advice
from pawlwork.home import expand_path, index_file
from pawlwork.knowledge.stores.store import Store
from pawlwork.text import one_line

_OPENSEARCH_SCHEMES = ("http", "https", "opensearch", "opensearch+http", "opensearch+https")


def open_store(url: str | None, index: str) -> Store:
    """Nothing is connected to until the store is used."""
    if not url or url == "sqlite":
        return _open_sqlite("", index)
    if "://" not in url:
        return _open_sqlite(url, index)
    scheme, _, address = url.partition("://")
    if scheme == "sqlite":
        return _open_sqlite(address, index)
    if scheme in _OPENSEARCH_SCHEMES:
        return _open_opensearch(scheme, address, index)
    if scheme == "s3":
        return _open_lance(url, index)
    if scheme == "lance":
        return _open_lance(str(expand_path(address).absolute()), index)
    raise PawlError(f"No store is called {one_line(scheme, 40)}. Give a folder, https:// for OpenSearch, or s3://.")


def _open_sqlite(folder: str, index: str) -> Store:
    from pawlwork.knowledge.stores.sqlite import SqliteStore

    if not folder:
        return SqliteStore(index_file(index))
    return SqliteStore(index_file(index, expand_path(folder).absolute()))


def _open_opensearch(scheme: str, address: str, index: str) -> Store:
    from pawlwork.knowledge.stores.opensearch import OpenSearchStore
    from pawlwork.servers import is_loopback

    protocol = scheme.removeprefix("opensearch+")
    if scheme == "opensearch":
        protocol = "http" if is_loopback(urlsplit(f"//{address}").hostname or "") else "https"
    return OpenSearchStore(f"{protocol}://{address}", index)


def _open_lance(uri: str, index: str) -> Store:
    if not find_spec("lancedb"):
        raise PawlError(f"That store needs the 'lance' extra. {install_advice('lance')}")
    from pawlwork.knowledge.stores.lance import LanceStore

    return LanceStore(uri, index)
