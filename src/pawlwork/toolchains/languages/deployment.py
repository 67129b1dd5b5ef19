"""Helm charts, Skaffold files and shell scripts. Each gets checks of its own, which come and go with the file."""

import re

from pawlwork.toolchains.profiles import FileCheckRule, LanguageProfile


def _with_its_own_shell(command: str, path: str, text: str) -> str:
    """sh would reject syntax that a script for another shell may use."""
    arguments = command.removeprefix("sh")
    shebang = re.match(r"#!.*\b((?:ba|z|k)sh)\b", text)
    if shebang:
        return shebang[1] + arguments
    if path.endswith(".bash"):
        return "bash" + arguments
    return command


PROFILE = LanguageProfile(
    name="deployment",
    order=130,
    test_files=r"(^|/)test_[^/]*\.sh$|[._-](test|spec)\.sh$|\.bats$",
    file_checks=[
        FileCheckRule(
            ["helm lint {folder}", "helm template {folder}"],
            files=["Chart.yaml", "*/Chart.yaml"],
            unless=["*/charts/*/charts/*", "*testdata/*"],
        ),
        FileCheckRule(
            ["cd {folder} && skaffold render --offline --digest-source=none"],
            files=["skaffold.yaml", "*/skaffold.yaml"],
        ),
        FileCheckRule(
            ["sh -n {file}"],
            files=["*.sh", "*.bash"],
            unless=["*node_modules/*", "vendor/*", "*testdata/*", "*templates/*"],
            adapt_command=_with_its_own_shell,
        ),
    ],
    linter_programs=["shellcheck"],
    linter_files=r"(^|/)(\.shellcheckrc|\.yamllint[\w.]*)$",
)
