"""A real Ollama server with the tiny model: its refusal of tools, its stream and its token counts."""

import os
import shutil
import socket
import subprocess

import pytest

from pawlwork.config.settings import Settings
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.providers import find_available_models

from helpers.project import eventually

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]

TEMPLATE = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@pytest.fixture
def ollama(tmp_path, monkeypatch):
    from pawlwork.models.weights import fetch_weights

    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{free.getsockname()[1]}")
    monkeypatch.delenv("OLLAMA_BASE_URL")
    shutil.copytree(fetch_weights("HuggingFaceTB/SmolLM2-135M-Instruct"), tmp_path / "weights")
    (tmp_path / "Modelfile").write_text(f'FROM ./weights\nTEMPLATE """{TEMPLATE}"""\nPARAMETER stop <|im_end|>\n')
    environment = os.environ | {"OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "1024"}
    with subprocess.Popen(["ollama", "serve"], env=environment) as server:
        try:
            eventually(lambda: subprocess.run(["ollama", "list"], capture_output=True).returncode == 0)
            subprocess.run(["ollama", "create", "tiny"], cwd=tmp_path, check=True, capture_output=True)
            yield
        finally:
            server.terminate()


def test_ollama_is_found_and_falls_back_to_text_mode(project, ollama):
    assert [offer.model for offer in find_available_models()] == ["ollama:tiny:latest"]
    result = project.goal("--model", "ollama:tiny:latest", "--max-rounds=1", "--no-review", "--context-window=4096")
    assert "works in text mode" in result.err and result.json["usage"]["tokens"] > 50, result.err
    assert (result.code == 0) == (result.json["verdict"]["verdict"] == "pass")


async def test_fault_a11_a_prompt_over_the_servers_default_window_is_read_whole(ollama):
    model = open_model("ollama:tiny", Settings())
    reply = await model.reply(ModelRequest("", "word " * 1500, max_tokens=1), lambda text: None)
    assert model.context_window == 8192 and reply.usage.input_tokens > 1500
    assert [offer.model for offer in find_available_models()] == ["ollama:tiny:latest"]
