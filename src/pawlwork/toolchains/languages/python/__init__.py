"""Python projects, with pip, uv or Poetry.

The profile is below. `checks.py` finds a project's checks, and `installer.py` gives a tree its packages.
"""

from pawlwork.toolchains.languages.python import layout
from pawlwork.toolchains.languages.python.checks import candidate_checks
from pawlwork.toolchains.languages.python.environments import package_folders
from pawlwork.toolchains.languages.python.installer import PythonInstaller
from pawlwork.toolchains.languages.python.requirements import LOCK_FILES, MANIFEST_FORMATS
from pawlwork.toolchains.profiles import CommandRule, Formatter, LanguageProfile

_MANIFESTS = ["pyproject.toml", "setup.py", "setup.cfg", *LOCK_FILES]
_SETTINGS_FILES = [
    "pyproject.toml",
    "*ruff.toml",
    ".pre-commit-config.yaml",
    "Makefile",
    "tox.ini",
    ".github/workflows/*",
]

PROFILE = LanguageProfile(
    name="python",
    order=10,
    files=["*.py", "pyproject.toml"],
    markers=layout.MARKERS,
    is_part_of_outer_project=layout.is_only_a_list_of_tools,
    is_workspace_member=layout.is_workspace_member,
    package_name=layout.package_name,
    candidate_checks=candidate_checks,
    needs_marker=False,
    sources=[".py"],
    test_files=r"(^|/)(test_[^/]*|tests?|conftest)\.py$|[._-](test|spec)\.py$",
    config_files=(
        r"(^|/)(\.coveragerc|(site|user)customize\.py|[^/]+\.pth)$"
        # These would be imported in place of the tool itself.
        r"|^(src/)?(mypy|ruff|flake8)(\.py$|/)|(^|/)\.venv/"
    ),
    linters=[
        CommandRule("ruff check .", files=["pyproject.toml"], containing=r"(?m)^\[tool\.ruff"),
        CommandRule("ruff check .", files=["ruff.toml", ".ruff.toml"]),
        CommandRule("mypy .", files=["pyproject.toml"], containing=r"(?m)^\[tool\.mypy"),
    ],
    linter_programs=["ruff", "mypy", "pyright", "flake8", "black"],
    formatters=[
        Formatter(
            "ruff format --force-exclude", ["*.py"], _SETTINGS_FILES, containing=r"ruff[ .-]format|(?m:^\[format])"
        ),
        Formatter(
            "black --quiet", ["*.py"], _SETTINGS_FILES, containing=r"\[tool\.black|id: black|\bblack (--check|\.)"
        ),
    ],
    linter_files=r"(^|/)(\.?(ruff|ty)\.toml|\.?mypy\.ini|\.flake8|\.?pylintrc|pyrightconfig\.json)$",
    manifests=[*_MANIFESTS, *(f"*/{name}" for name in _MANIFESTS), "*requirements*.txt"],
    manifest_formats=MANIFEST_FORMATS,
    installer=PythonInstaller,
    borrowed_lock_files=LOCK_FILES,
    package_folders=package_folders,
    install_commands=[
        "pip* install *",
        "python* -m pip install *",
        "python* -m venv *",
        "uv sync*",
        "uv venv*",
        "uv pip install *",
        "poetry install*",
        "*tox*--notest*",
    ],
    installed_paths=["*.venv", "venv", "env", "*.tox", "*.egg-info", "*__pycache__", *LOCK_FILES],
    add=[CommandRule("uv add --no-sync", files=["uv.lock"]), CommandRule("poetry add --lock", files=["poetry.lock"])],
    lock=[CommandRule("uv lock", files=["uv.lock"]), CommandRule("poetry lock", files=["poetry.lock"])],
    dev_flags=["--dev"],
    package_spelling=r"^[\w.-]+ ?(==|>=|~=|<|\[)",
    variables={
        # Python trusts a cached file whose source has the same size and second, which a quick edit may have.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        # `uv run` would install first, with no network and into an environment that may be read-only.
        "UV_NO_SYNC": "1",
        "UV_PYTHON_INSTALL_DIR": "{cache}/python",
        "POETRY_KEYRING_ENABLED": "false",
    },
    managed_variables="VIRTUAL_ENV|(PYTHON|PIP_|UV_|POETRY_).*",
    program_folders=[".venv/bin"],
    setup_errors=(
        r"ModuleNotFoundError|No module named|PackageNotFoundError|ImproperlyConfigured|AppRegistryNotReady"
        # A missing environment variable. Any other KeyError may be the bug itself.
        r"|(<frozen os>|\bos\.py)(:\d+: KeyError|.* in __getitem__\n(.*\n){0,2}.*KeyError: )"
    ),
    missing_tool=r"^\S*python[\d.]*: No module named '?(pytest|ruff|mypy|tox|nox|coverage)\b",
)
