"""Turborepo, which runs each package's own runner."""

from pawlwork.toolchains.profiles import NodeProbe, RunnerProfile

_PROBE = r"""
// After one failure it would stop the other packages, wherever each happens to be.
if (!given(/^--continue/)) addFlags(["--continue"]);
"""

PROFILE = RunnerProfile(
    name="turbo",
    language="node",
    node_probe=NodeProbe(program=r"/(\.bin|turbo/bin)/turbo$", script=_PROBE),
)
