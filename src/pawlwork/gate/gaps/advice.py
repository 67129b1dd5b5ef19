"""What the sandbox lacks, and the setting that provides it. In each text, "it" is the sandbox."""

import os
import shlex

from pawlwork.gate.untracked_files import is_build_output

NO_NETWORK = "it has no network. Pass --network, or set `network = true`."
NO_SERVER = "it reaches no server on your machine. Pass --check-port PORT, or set `check_ports`."
NO_TCP = (
    "here it denies all TCP, even to a test's own server. Install bubblewrap and allow user namespaces. "
    "Pass --network, or set `network = true`, to do without."
)
NOT_PERMITTED = "it lets tests write only to their tree and TMPDIR. Pass --sandbox none, or fix the test."
SERVICE_DOWN = "a service that the test calls did not answer as it should. Fix that, and verify again."
SETUP_FAILED = "the dependencies failed to install in it. Set `setup`, or give --setup CMD."
CHECKOUT_PACKAGES = (
    "the base ran with your checkout's packages, which may be the change's already. "
    "Have each tree install its own: set `setup`, or give --setup CMD."
)


def for_port(port: int) -> str:
    return f"it does not reach port {port} of your machine. Pass --check-port {port}, or set `check_ports`."


def for_variable(name: str) -> str:
    if name not in os.environ:
        return f"it sets {name}, which your shell does not. Pass --check-env {name}=, or set `check_env`."
    return f"it does not get your variable {name}. Pass --check-env {name}, or set `check_env`."


def for_ignored_path(path: str) -> str:
    if is_build_output(path):  # The checkout's copy would not follow the change.
        return f"it lacks {path}, which git ignores. Build it in each tree: set `setup`, or give --setup CMD."
    return f"it lacks {path}, which git ignores. Pass --check-file {shlex.quote(path)}, or set `check_files`."


def for_uncommitted_path(path: str) -> str:
    return f"it lacks {path}, which is not committed. Commit it, or ignore it and name it in `check_files`."


def for_hidden_path(path: str) -> str:
    return f"it does not show {path}. Pass --readable {shlex.quote(path)}, or set `readable`."


def for_package(name: str) -> str:
    return f"it lacks {name}. Declare that as a dependency, or install it: set `setup`, or give --setup CMD."


def for_empty_submodule(path: str) -> str:
    return f"its submodule {path} is empty. Run `git submodule update --init --recursive`."


def for_unfiltered_file(path: str) -> str:
    return f"it has {path} only as git stores it. Run `git lfs fetch`, or `git-crypt unlock`."
