"""The parts that the core install leaves out."""

from importlib.util import find_spec

from pawlwork.errors import PawlError

_KNOWLEDGE = ("numpy", "Stemmer", "onnxruntime", "tokenizers", "markdownify", "mcp")


def has_knowledge_extra() -> bool:
    return all(map(find_spec, _KNOWLEDGE))


def install_advice(extra: str) -> str:
    return f"Install it with `pip install '.[{extra}]'` in a clone of Pawlwork, in this environment."


def require_cluster_extra() -> None:
    if not (find_spec("psycopg") and find_spec("temporalio")):
        raise PawlError(f"PostgreSQL and Temporal need the 'cluster' extra. {install_advice('cluster')}")


def require_knowledge_extra() -> None:
    if not has_knowledge_extra():
        raise PawlError(f"That command needs the 'knowledge' extra. {install_advice('knowledge')}")
