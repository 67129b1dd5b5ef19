"""Vitest. A probe adds the flags for a JSON report, which has Jest's format."""

from pawlwork.toolchains.languages.node import config_files_of
from pawlwork.toolchains.profiles import NodeProbe, RunnerProfile
from pawlwork.toolchains.runners.jest import ADD_JEST_FLAGS, read_jest_report

_REPORT_FLAGS = """
const flags = ["--reporter=json", `--outputFile.json=${reportPath}.json`];
const fileFilters = selectedFiles;
if (!given(/^--reporter/)) flags.unshift("--reporter=default");
"""

PROFILE = RunnerProfile(
    name="vitest",
    order=40,
    language="node",
    command=r"\bvitest\b",
    plain_command="npx vitest",
    is_always_read=True,
    config_files=config_files_of("vitest|vite"),
    manifest_keys={"package.json": ["vitest"]},
    node_probe=NodeProbe(program=r"/(\.bin/vitest|vitest/vitest\.mjs)$", script=_REPORT_FLAGS + ADD_JEST_FLAGS),
    read_report=read_jest_report,
    no_tests=r"No tests? files found",
    setup_errors=r"Failed to (resolve import|load url)|Invalid Chai property",
)
