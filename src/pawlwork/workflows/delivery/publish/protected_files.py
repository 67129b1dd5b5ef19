"""Tells which files CI or a deployment obeys. Both run with more rights than the sandbox gives."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from pawlwork.toolchains.commands import is_shell_script
from pawlwork.toolchains.detection import match_user_globs
from pawlwork.workflows.delivery.deploy.live_system import commands_of
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_CI = re.compile(
    r"^\.(github|gitea|forgejo)/(workflows|actions|scripts)/|^\.(ci|circleci|buildkite|woodpecker|tekton|gitlab)/|^ci/"
    r"|(^|/)(action|\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|azure-pipelines[\w.-]*"
    r"|bitbucket-pipelines|cloudbuild|buildspec|dependabot|\.?mergify)\.ya?ml$|(^|/)(Jenkinsfile[\w.-]*|CODEOWNERS)$",
    re.I,
)
_DEPLOYMENT = re.compile(
    r"^(deploy(ments?)?|infra(structure)?|charts|manifests|ansible)/|(^|/)(k8s|kubernetes|helm|terraform)/"
    r"|(^|/)((Docker|Container|Proc|Tilt)file(\.[\w.-]+)?|[\w.-]+\.(dockerfile|tf|tfvars|bicep|nomad)|deploy[\w.-]*\.sh"
    r"|((docker-)?compose|skaffold|helmfile|Pulumi)[\w.-]*\.ya?ml|(kustomization|serverless|render|app)\.ya?ml"
    r"|(fly|netlify|wrangler|railway|pawl)\.toml|(vercel|firebase|cdk)\.json)$",
    re.I,
)
_MANIFEST = re.compile(r"(?m)^apiVersion: ")
_RECIPES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}


class ProtectedFiles:
    def __init__(self, state: DeliveryState, old: TreeFiles, new: TreeFiles) -> None:
        self._sides, self._extra = (old, new), state.settings.protected_files
        self._paths = {*old.entries, *new.entries}
        self._charts = tuple(path.removesuffix("Chart.yaml") for path in self._paths if path.endswith("Chart.yaml"))
        commands = commands_of(state)
        started = self._named_in([commands.pop("run", "")])
        # The service's own source is named by the command that starts it, and is not protected by that.
        service = {path for path in started if not self._is_a_script(path) and "deploy" not in path}
        self._verifiers = self._named_in([commands.get("verify", "")]) - service
        self._run_on_host = (started | self._named_in(commands.values())) - service

    def covers(self, path: str) -> bool:
        return self.covers_by_name(path) or path in self._run_on_host or self._is_a_manifest(path)

    def covers_by_name(self, path: str) -> bool:
        in_a_chart = any(
            path.startswith(folder) and (folder or re.match(r"templates/|(Chart|values[\w.-]*)\.yaml$", path))
            for folder in self._charts
        )
        return bool(_CI.search(path) or _DEPLOYMENT.search(path) or in_a_chart or match_user_globs([path], self._extra))

    def judges(self, path: str) -> bool:
        """Whether editing it could turn a failure green and mend nothing."""
        return bool(_CI.search(path)) or path in self._verifiers

    def _text(self, path: str) -> str:
        return "\n".join(side.text(path) or "" for side in self._sides)

    def _is_a_manifest(self, path: str) -> bool:
        return path.endswith((".yaml", ".yml")) and bool(_MANIFEST.search(self._text(path)))

    def _is_a_script(self, path: str) -> bool:
        is_recipe = any(path in names for names in _RECIPES.values())
        return is_recipe or is_shell_script(path, self._text(path).lstrip())

    def _named_in(self, commands: Iterable[str]) -> set[str]:
        """Also the scripts that a named script runs."""
        found = _files_in(list(commands), self._paths)
        pending = list(filter(self._is_a_script, found))
        while pending:
            more = set(filter(self._is_a_script, _files_in([self._text(pending.pop())], self._paths) - found))
            found, pending = found | more, [*pending, *more]
        return found


def _files_in(commands: Sequence[str], paths: Collection[str]) -> set[str]:
    programs = [words for command in commands for words in simple_commands(command)]
    words = {word.removeprefix("./") for command in commands for word in re.findall(r"[\w./@+-]+", command)}
    folders = ["", *(each[1] for each in programs if each[0] == "cd" and len(each) > 1)]
    recipes = {name for each in programs for name in _RECIPES.get(each[0], ())}
    spellings = {*words, *recipes, *(word.replace(".", "/") + ".py" for word in words)}
    return {path for folder in folders for each in spellings if (path := str(PurePosixPath(folder, each))) in paths}
