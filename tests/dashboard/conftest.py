import json

import httpx2
import pytest

from helpers.project import eventually


@pytest.fixture
def web(project, embedder):
    """A signed-in client of `pawl web`."""
    process = project.start("web", "--port=0", "--json")
    url = json.loads(eventually(lambda: process.out or process.poll()))["url"]
    with httpx2.Client(base_url=url.partition("/?")[0], follow_redirects=True, trust_env=False, timeout=120) as client:
        landed = client.get(url).url
        assert "token" not in str(landed)
        client.headers["Authorization"] = f"Bearer {landed.params['session']}"  # As the pages' script sends it.
        client.start_url, client.process = url, process
        yield client
