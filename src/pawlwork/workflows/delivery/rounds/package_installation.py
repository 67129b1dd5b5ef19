"""The editor's `install_dependencies` tool. A package goes into the manifest first, and is installed from there."""

from pawlwork.editor import packages, python_manifest
from pawlwork.editor.packages import InstallDependencies
from pawlwork.errors import ToolError
from pawlwork.gate.dependencies import installation
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.text import clip
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.process.runner import ProcessResult

_MAX_OUTPUT_CHARACTERS = 4000


async def install_dependencies(job: DeliveryJob, call: InstallDependencies) -> str:
    """If it fails, the files are restored, so that a mistyped name does not stay in the manifest."""
    workspace = job.open_workspace()
    _, before = workspace.snapshot()
    files_before = job.repository.files(before.tree)
    try:
        await _install(job, call, files_before)
    except ToolError:
        workspace.snapshot()
        workspace.check_out(before.tree, before.progress)
        raise

    added = changed_dependencies(files_before, job.repository.files(workspace.snapshot_tree()))
    if not added:
        return "Installed."
    listing = "; ".join(f"{dependency} in {dependency.manifest}" for dependency in added)
    return f"Installed. Added: {clip(listing, _MAX_OUTPUT_CHARACTERS)}."


async def _install(job: DeliveryJob, call: InstallDependencies, files: TreeFiles) -> None:
    workspace = job.open_workspace()
    names = call.packages or []
    uses_pip = False
    if not names:
        commands = packages.lock_commands(files)
    else:
        command = packages.add_command(packages.choose_language(call, files), files, names, call.dev)
        commands = [command] if command else []
        uses_pip = not command  # pip has no command that edits the manifest.
    if uses_pip:
        python_manifest.add_requirements(workspace.files, files, names, call.dev)

    # A lock file that an earlier installation made is not the editor's work. The one that is made now is.
    installation.uninstall(job.worktree)
    _raise_on_failure(await workspace.run_package_manager(job.sandbox_config, commands))
    workspace.snapshot()
    _raise_on_failure(await workspace.install(job.sandbox_config))

    if uses_pip:  # The installed versions are known now, and go into the manifest.
        python_manifest.add_requirements(workspace.files, files, names, call.dev)
        workspace.snapshot()
        workspace.dependencies.mark_installed(job.worktree)


def _raise_on_failure(failure: ProcessResult | None) -> None:
    if failure:
        output = clip(failure.output.strip(), _MAX_OUTPUT_CHARACTERS)
        raise ToolError(f"Not installed ({failure.exit_description}), and the files are as they were.\n{output}")


async def update_lock_files(job: DeliveryJob, tree: str) -> bool:
    """For an editor that changed a manifest itself, and may have no network. Returns whether a command ran."""
    repository = job.repository
    commands: list[str] = []
    for earlier_tree in (job.state.tree, job.state.base_tree):
        commands += packages.lock_commands(repository.files(tree), repository.files(earlier_tree))
    if not commands:
        return False
    failure = await job.open_workspace().run_package_manager(job.sandbox_config, dict.fromkeys(commands))
    if failure:
        await job.run.note(f"The lock file could not be updated ({failure.exit_description}). See {failure.log}.")
    return True
