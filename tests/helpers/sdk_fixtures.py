import pytest

from helpers.vectors import WITHOUT_INSTALLS, files_of, play


def settings(**paths):
    known = files_of("")["pawl.toml"]
    languages = "".join(f"{name} = {WITHOUT_INSTALLS.format(path)}\n" for name, path in paths.items())
    return known[: known.index('python = "python"')] + languages + known[known.index("\n[[sdk.patterns]]") :]


@pytest.fixture
def vectors(new_project, embedder, model):
    """The example with only its Python SDK, which needs no install. `use` names other folders that have a copy."""
    project = new_project()
    project.use = lambda **paths: project.commit({"pawl.toml": settings(**paths)})
    project.sdk = lambda *arguments: project.pawl("sdk", *arguments, *model.flags)
    project.commit({**files_of("api", "api/"), **files_of("python", "python/"), "pawl.toml": settings(python="python")})
    play(model)
    return project
