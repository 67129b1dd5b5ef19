"""Checks for the optional dependencies that the core install leaves out."""

from importlib.util import find_spec

from pawlwork.errors import PawlError

_KNOWLEDGE_MODULES = ("numpy", "Stemmer", "onnxruntime", "tokenizers", "markdownify", "mcp")


def has_knowledge_extra() -> bool:
    return all(find_spec(module) for module in _KNOWLEDGE_MODULES)


def install_advice(extra: str) -> str:
    return (
        f"Install Pawlwork again with that extra, as in `pip install '.[{extra}]'` in a clone; "
        "docs/installation.md has the commands for uv and pipx."
    )


def require_cluster_extra() -> None:
    if not find_spec("psycopg") or not find_spec("temporalio"):
        raise PawlError(f"PostgreSQL and Temporal need the 'cluster' extra. {install_advice('cluster')}")


def require_mcp_extra() -> None:
    if not find_spec("mcp"):
        raise PawlError(f"MCP servers need the 'mcp' extra. {install_advice('mcp')}")


def require_knowledge_extra() -> None:
    if not has_knowledge_extra():
        raise PawlError(f"That command needs the 'knowledge' extra. {install_advice('knowledge')}")
