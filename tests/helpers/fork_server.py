"""Starts `pawl` as a real process in milliseconds, by forking one that has imported everything.

Each line of input is a command to start or a process id to poll; each gets one line in answer.
"""

import ast
import gc
import importlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

# What the code below the commands imports only on first use. What the commands import is found by `cli_imports`.
PRELOADED = """chardet markdown_it yaml pawlwork.editor.outside.acp.agent pawlwork.forge.connection
    pawlwork.models.connection pydantic_ai.models.openai pydantic_ai.models.anthropic openai.resources.chat
    openai.resources.responses anthropic.resources.beta pawlwork.models.embedding.endpoint
    pawlwork.evals.harnesses.repair opentelemetry.exporter.otlp.proto.http.trace_exporter
    opentelemetry.exporter.otlp.proto.http.metric_exporter"""
PACKAGES_WITH_TEMPLATES = "pawlwork.workflows.delivery pawlwork.workflows.delivery.publish pawlwork.gate pawlwork.agent"


def cli_imports():
    """The modules of Pawlwork that the command line imports, even inside a handler, except those of the cluster."""
    import pawlwork.cli

    modules = set()
    for file in Path(pawlwork.cli.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pawlwork."):
                modules.add(node.module)
    return sorted(module for module in modules if not module.startswith("pawlwork.cluster"))


def become_pawl(request):
    from pawlwork.cli.main import run_command

    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell has a background job ignore it.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # And nohup this one.
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    for descriptor, path in enumerate(request["streams"]):
        os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOCTTY), descriptor)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(number, mode, 1) for number, mode in enumerate("rww"))
    try:
        status = run_command(request["argv"])
    except SystemExit as system_exit:
        status = system_exit.code
    except BaseException:  # noqa: BLE001 - a fork must never return into the server's loop.
        traceback.print_exc()
        status = 70
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def warm_up():
    """Builds the schemas and templates that each fork would otherwise build on first use."""
    import asyncio

    from pawlwork.config.settings import Settings
    from pawlwork.engine.state import FrozenModel
    from pawlwork.gate.observation import Observation
    from pawlwork.models.factory import open_model
    from pawlwork.models.messages import ModelRequest
    from pawlwork.templates import _environment

    from helpers.scripted import ScriptedModel

    server = ScriptedModel()
    asyncio.run(open_model("scripted", Settings(base_url=server.url)).reply(ModelRequest("system", "prompt"), len))
    server.close()
    for templates in map(_environment, PACKAGES_WITH_TEMPLATES.split()):
        for name in templates.list_templates():
            templates.get_template(name)
    pending = [FrozenModel, Observation]
    while pending:
        model = pending.pop()
        model.model_rebuild()
        pending += model.__subclasses__()


def warm_up_the_gate():
    """Compiles the regular expressions that a verdict needs, by reaching one."""
    from pawlwork.cli.main import run_command

    from helpers.suites import GOOD_SOURCE, SOURCE, SUITE, UNITTEST

    with (
        tempfile.TemporaryDirectory() as home,
        chdir(home),
        redirect_stdout(io.StringIO()),
        redirect_stderr(io.StringIO()),
    ):
        os.environ.update(PAWL_HOME=f"{home}/.git/pawl", HOME=home, GIT_CONFIG_NOSYSTEM="1")
        Path("calc.py").write_text(SOURCE)
        Path("test_calc.py").write_text(SUITE)
        subprocess.run(
            "git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm A",
            shell=True,
            check=True,
        )
        Path("calc.py").write_text(GOOD_SOURCE)
        assert run_command(["verify", "--base=HEAD", "--sandbox=none", "--reruns=0", "--check", UNITTEST]) == 0


def main():
    for module in [*cli_imports(), *PRELOADED.split(), *sys.argv[1:]]:
        importlib.import_module(module)
    warm_up()
    warm_up_the_gate()
    gc.freeze()
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, int):
            process, status = os.waitpid(request, os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if process else None
        elif (answer := os.fork()) == 0:
            become_pawl(request)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
