"""The limits on one command's memory and processes. Every load here is bounded, and ends by itself."""

import asyncio
import os
import random
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from pawlwork.home import state_folder
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.base import ResourceLimits
from pawlwork.workspace.sandbox.host_view import build_host_view
from pawlwork.workspace.sandbox.landlock import Landlock
from pawlwork.workspace.sandbox.selection import choose_sandbox
from pawlwork.workspace.shell import SandboxConfig, Shell
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.tree import Tree

from helpers.project import FIXED, processes_with

SMALL = ResourceLimits(memory_megabytes=128, processes=16)
OUT_OF_MEMORY = "stopped at the limit of 128 MB of memory; raise `sandbox_memory` if it needs more"
EVERY_SANDBOX = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"], indirect=True)


def python(script):
    return f"python3 -S -c {shlex.quote(script)}"


def holding(megabytes):
    return python(f"import time; data = b'x' * {megabytes} * 10**6; time.sleep(30)")


def shell_in(project, sandbox, limits=SMALL):
    repository = Repository.find(project.root)
    tree = Tree(repository, state_folder() / "copy/tree", state_folder() / "copy")
    tree.reset(repository.head())
    create_git_view(tree, repository.head())
    host = build_host_view([], [], project.root)
    return Shell(tree, SandboxConfig(choose_sandbox(sandbox), host, state_folder(), limits=limits))


async def run(shell, command):
    return await shell.run(command, state_folder() / "log", 200)


def needs_own_mounts(sandbox):
    if any("/dev/shm" in gap for gap in choose_sandbox(sandbox).gaps):
        pytest.skip("this machine refuses the namespaces")


@pytest.mark.slow
@EVERY_SANDBOX
def test_fault_d16_a_check_that_hits_a_limit_is_stopped_and_told_which(project, sandbox):
    project.write({"calc.py": FIXED})
    memory = project.pawl("verify", "--check", holding(200), "--sandbox-memory=128", "--require=green")
    assert memory.code != 0 and memory.json["checks"][0]["ending"] == OUT_OF_MEMORY
    sleepers = "for n in $(seq 40); do sleep 30 & done; wait"
    processes = project.pawl("verify", "--check", sleepers, "--sandbox-processes=16", "--require=green")
    assert processes.code != 0 and "16 processes; raise `sandbox_processes`" in processes.json["checks"][0]["ending"]


@pytest.mark.slow
@EVERY_SANDBOX
async def test_the_limits_are_on_all_of_a_commands_processes_together(project, sandbox):
    shell = shell_in(project, sandbox)
    assert (await run(shell, f"for n in 1 2 3; do {holding(60)} & done; wait")).stop_reason == OUT_OF_MEMORY
    nap = f"30.{random.randrange(10**9)}"
    orphans = await run(shell, f"for n in $(seq 40); do (setsid sleep {nap} &); done; sleep 30")
    assert "16 processes" in orphans.stop_reason and not processes_with(nap)
    threads = "import threading, time\nfor _ in range(100): threading.Thread(target=time.sleep, args=[30]).start()"
    assert "64 threads; raise `sandbox_processes`" in (await run(shell, python(threads))).stop_reason


@pytest.mark.slow
@EVERY_SANDBOX
async def test_what_is_only_reserved_shared_or_over_does_not_count(project, sandbox):
    shell = shell_in(project, sandbox)
    reserving = "import mmap, time; space = mmap.mmap(-1, 10**12, mmap.MAP_PRIVATE, prot=0); time.sleep(0.5)"
    forking = "import os, time; data = b'x' * 60 * 10**6; os.fork(); os.fork(); time.sleep(0.5)"
    for command in (python(reserving), python(forking), "for n in $(seq 40); do (true &); sleep 0.01; done; sleep 0.5"):
        finished = await run(shell, command)
        assert finished.succeeded, (finished.exit_description, finished.output)


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["/dev/shm", "$TMPDIR"])
async def test_fault_d16_temporary_folders_have_a_size_and_count_as_memory(project, sandbox, folder):
    needs_own_mounts(sandbox)
    shell = shell_in(project, sandbox)
    assert (await run(shell, f"df -B1 --output=size {folder}")).output.split()[1] == "128000000"
    assert (await run(shell, f"head -c 100000000 /dev/zero > {folder}/big")).succeeded
    assert (await run(shell, f"sleep 2; head -c 200000000 /dev/zero > {folder}/big")).stop_reason == OUT_OF_MEMORY


@pytest.mark.slow
async def test_a_process_that_is_talked_to_has_the_limits_too(project, sandbox):
    async with shell_in(project, sandbox).start(holding(200), state_folder() / "log") as process:
        await asyncio.wait_for(process.stdout.read(), 200)
        assert OUT_OF_MEMORY in (await process.exit_details())[1]


@pytest.mark.slow
async def test_neither_shared_memory_nor_the_process_list_is_the_hosts(project, sandbox):
    needs_own_mounts(sandbox)
    shell = shell_in(project, sandbox)
    left = Path(f"/dev/shm/pawl-test-{random.randrange(10**9)}")
    locking = python("import multiprocessing; multiprocessing.Lock()")
    assert (await run(shell, f"touch {left} && {locking} && ! test -e /proc/{os.getpid()}")).succeeded
    assert not left.exists() and (await run(shell, "ls /dev/shm")).output == ""
    assert (await run(shell, "kill $$; sleep 30")).exit_code == 143


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["landlock"], indirect=True)
async def test_landlock_without_namespaces_has_the_limits_and_cannot_list_the_hosts_shared_memory(project, sandbox):
    shell = shell_in(project, sandbox)
    shell.sandbox_config = replace(shell.sandbox_config, sandbox=Landlock(own_network=False, own_mounts=False))
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        assert file.name not in (await run(shell, "echo /dev/shm/*")).output
    assert (await run(shell, python("import multiprocessing; multiprocessing.Lock()") + " && git log")).succeeded
    assert (await run(shell, holding(200))).stop_reason == OUT_OF_MEMORY


RESERVING_PROGRAMS = {
    "node": "node -e 'new WebAssembly.Memory({initial: 1, maximum: 65536}); setTimeout(() => {}, 500)'",
    "java": "echo 'class A { public static void main(String[] a) {} }' > A.java && java -Xmx64g A.java",
    "go": "printf 'package main\\nfunc main() {}' > a.go && go run a.go",
    "cc": "echo 'int main() { return usleep(500000); }' | cc -include unistd.h -fsanitize=address -xc - && ./a.out",
}


@pytest.mark.real
@pytest.mark.parametrize("program", RESERVING_PROGRAMS)
async def test_runtimes_that_reserve_much_address_space_work(project, sandbox, program):
    assert shutil.which(program)
    shell = shell_in(project, sandbox, ResourceLimits(memory_megabytes=1000, processes=256))
    finished = await run(shell, RESERVING_PROGRAMS[program])
    assert finished.succeeded, (finished.exit_description, finished.output)
