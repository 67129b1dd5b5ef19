"""Tells which files control CI or a deployment. Both run with more rights than the sandbox gives."""

import re
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from pawlwork.toolchains.commands import is_shell_script
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_CI_FILE = re.compile(
    r"^\.(github|gitea|forgejo)/(workflows|actions|scripts)/|^\.(ci|circleci|buildkite|woodpecker|tekton|gitlab)/|^ci/"
    r"|(^|/)(action|\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.cirrus|\.?appveyor|azure-pipelines[^/]*"
    r"|bitbucket-pipelines|cloudbuild|buildspec|dependabot|\.?mergify)\.ya?ml$|(^|/)(Jenkinsfile[^/]*|CODEOWNERS)$",
    re.I,
)
_DEPLOYMENT_FILE = re.compile(
    r"^(deploy(ments?)?|infra(structure)?|charts|manifests|ansible)/|(^|/)(k8s|kubernetes|helm|terraform)/"
    r"|(^|/)((Docker|Container|Proc|Tilt)file(\.[^/]+)?|[^/]+\.(dockerfile|tf|tfvars|bicep|nomad)|deploy[^/]*\.sh"
    r"|((docker-)?compose|skaffold|helmfile|Pulumi)[^/]*\.ya?ml|(kustomization|serverless|render|app)\.ya?ml"
    r"|(fly|netlify|wrangler|railway|pawl)\.toml|(vercel|firebase|cdk)\.json)$",
    re.I,
)
_ROOT_CHART_FILE = re.compile(r"templates/|(Chart|values[^/]*)\.yaml$")
_KUBERNETES_MANIFEST = re.compile(r"(?m)^apiVersion: ")
# The files in which each task runner finds the commands that it runs.
_TASK_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}


class ProtectedFiles:
    """A file is protected if it qualifies on either side of the change."""

    def __init__(self, state: DeliveryState, old: TreeFiles, new: TreeFiles) -> None:
        self._sides = (old, new)
        self._user_globs = state.settings.protected_files
        self._paths = {*old.entries, *new.entries}
        self._chart_folders = [path.removesuffix("Chart.yaml") for path in self._paths if path.endswith("Chart.yaml")]

        commands = state.deploy_commands
        used_by_run = self._files_used_by([commands.get("run", "")])
        used_by_others = self._files_used_by(command for name, command in commands.items() if name != "run")
        # The command that starts the service names the service's own source, which that does not protect.
        service = {path for path in used_by_run if not self._is_script(path) and "deploy" not in path}
        self._used_by_verify = self._files_used_by([commands.get("verify", "")]) - service
        self._run_on_host = (used_by_run | used_by_others) - service

    def covers(self, path: str) -> bool:
        return self.covers_by_name(path) or path in self._run_on_host or self._is_kubernetes_manifest(path)

    def covers_by_name(self, path: str) -> bool:
        if _CI_FILE.search(path) or _DEPLOYMENT_FILE.search(path) or self._is_in_a_chart(path):
            return True
        return bool(match_user_globs([path], self._user_globs))

    def can_hide_a_failure(self, path: str) -> bool:
        """Whether editing the file could make CI or the verification pass without fixing anything."""
        return bool(_CI_FILE.search(path)) or path in self._used_by_verify

    def _is_in_a_chart(self, path: str) -> bool:
        for folder in self._chart_folders:
            if folder and path.startswith(folder):
                return True
            if not folder and _ROOT_CHART_FILE.match(path):  # A chart at the root does not own the whole repository.
                return True
        return False

    def _is_kubernetes_manifest(self, path: str) -> bool:
        return path.endswith((".yaml", ".yml")) and bool(_KUBERNETES_MANIFEST.search(self._text(path)))

    def _is_script(self, path: str) -> bool:
        is_task_file = any(path in names for names in _TASK_FILES.values())
        return is_task_file or is_shell_script(path, self._text(path).lstrip())

    def _text(self, path: str) -> str:
        return "\n".join(side.text(path) or "" for side in self._sides)

    def _files_used_by(self, commands: Iterable[str]) -> set[str]:
        """The files that the commands name, and the scripts that those scripts run."""
        used = _files_named_in(commands, self._paths)
        unread_scripts = [path for path in used if self._is_script(path)]
        while unread_scripts:
            named = _files_named_in([self._text(unread_scripts.pop())], self._paths)
            scripts = [path for path in named - used if self._is_script(path)]
            used.update(scripts)
            unread_scripts += scripts
        return used


def protected_files_in(job: DeliveryJob, tree: str) -> ProtectedFiles:
    return ProtectedFiles(job.state, job.repository.files(job.state.base_tree), job.repository.files(tree))


def _files_named_in(commands: Iterable[str], paths: Collection[str]) -> set[str]:
    folders = [""]
    names = set()
    for command in commands:
        for word in re.findall(r"[\w./@+-]+", command):
            word = word.removeprefix("./")
            names.add(word)
            names.add(word.replace(".", "/") + ".py")  # As in `python -m package.module`.
        for program, *arguments in simple_commands(command):
            names.update(_TASK_FILES.get(program, ()))
            if program == "cd" and arguments:
                folders.append(arguments[0])

    named = set()
    for folder in folders:
        for name in names:
            path = str(PurePosixPath(folder, name))
            if path in paths:
                named.add(path)
    return named
