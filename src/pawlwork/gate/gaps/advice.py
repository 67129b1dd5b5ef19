"""What the sandbox lacks, and the setting that provides it."""

import os
import shlex
from dataclasses import dataclass

from pawlwork.gate.untracked_files import is_build_output


@dataclass(frozen=True)
class Advice:
    text: str  # It continues a sentence about the sandbox, so "it" is the sandbox.
    flag: str = ""  # The command-line flag that the text recommends, if one flag is enough.


NO_NETWORK = Advice("it has no network. Pass --network, or set `network = true`.", "--network")
NO_SERVER = Advice(
    "it reaches no server on your machine. Pass --check-port PORT, or set `check_ports`.", "--check-port PORT"
)
NO_TCP = Advice(
    "here it denies all TCP, even to a test's own server. Install bubblewrap and allow user namespaces. "
    "Pass --network, or set `network = true`, to do without.",
    "--network",
)
NOT_PERMITTED = Advice(
    "it lets tests write only to their tree and TMPDIR. Pass --sandbox none, or fix the test.", "--sandbox none"
)
SERVICE_DOWN = Advice("a service that the test calls did not answer as it should. Fix that, and verify again.")
SETUP_FAILED = Advice("the dependencies failed to install in it. Set `setup`, or give --setup CMD.")
CHECKOUT_PACKAGES = Advice(
    "the base ran with your checkout's packages, which may be the change's already. "
    "Have each tree install its own: set `setup`, or give --setup CMD."
)


def for_port(port: int) -> Advice:
    return _recommend(f"it does not reach port {port} of your machine.", f"--check-port {port}", "check_ports")


def for_variable(name: str) -> Advice:
    if name not in os.environ:
        return _recommend(f"it sets {name}, which your shell does not.", f"--check-env {name}=", "check_env")
    return _recommend(f"it does not get your variable {name}.", f"--check-env {name}", "check_env")


def for_ignored_path(path: str) -> Advice:
    problem = f"it lacks {path}, which git ignores."
    if is_build_output(path):  # The checkout's copy would not follow the change.
        return Advice(f"{problem} Build it in each tree: set `setup`, or give --setup CMD.")
    return _recommend(problem, f"--check-file {shlex.quote(path)}", "check_files")


def for_uncommitted_path(path: str) -> Advice:
    return Advice(f"it lacks {path}, which is not committed. Commit it, or ignore it and name it in `check_files`.")


def for_hidden_path(path: str) -> Advice:
    return _recommend(f"it does not show {path}.", f"--readable {shlex.quote(path)}", "readable")


def for_package(name: str) -> Advice:
    return Advice(f"it lacks {name}. Declare that as a dependency, or install it: set `setup`, or give --setup CMD.")


def for_empty_submodule(path: str) -> Advice:
    return Advice(f"its submodule {path} is empty. Run `git submodule update --init --recursive`.")


def for_unfiltered_file(path: str) -> Advice:
    return Advice(f"it has {path} only as git stores it. Run `git lfs fetch`, or `git-crypt unlock`.")


def _recommend(problem: str, flag: str, setting: str) -> Advice:
    return Advice(f"{problem} Pass {flag}, or set `{setting}`.", flag)
