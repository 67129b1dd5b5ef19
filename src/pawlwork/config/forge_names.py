"""The values that the `forge` setting accepts."""

import pkgutil
from pathlib import Path

_PROVIDERS_FOLDER = Path(__file__).parents[1] / "forge" / "providers"


def forge_names() -> list[str]:
    """The names of the modules in `forge/providers`, in alphabetical order.

    The folder is listed and not imported, since `forge` lies above `config` and its HTTP client is slow to import.
    """
    modules = pkgutil.iter_modules([str(_PROVIDERS_FOLDER)])
    return sorted(module.name for module in modules)
