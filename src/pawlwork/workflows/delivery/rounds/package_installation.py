"""Adds packages in the editor's tree: first to the manifest, and from there into the environment."""

from pawlwork.editor import packages, python_manifest
from pawlwork.editor.packages import InstallDependencies
from pawlwork.errors import ToolError
from pawlwork.gate.dependencies import installation
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.text import clip
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.process.runner import ProcessResult

_OUTPUT_CHARACTERS = 4000


async def install_dependencies(job: DeliveryJob, call: InstallDependencies) -> str:
    """If it fails, the files are as they were, so that a mistyped name is not left in the manifest."""
    bench, repository = job.open_workspace(), job.repository
    before = bench.snapshot()[1]
    try:
        await _install(job, call, repository.files(before.tree))
    except ToolError:
        bench.snapshot()
        bench.check_out(before.tree, before.progress)
        raise
    now = repository.files(bench.snapshot()[0].tree)
    news = [f"{each} in {each.manifest}" for each in changed_dependencies(repository.files(before.tree), now)]
    return "Installed." + (f" Added: {clip('; '.join(news), _OUTPUT_CHARACTERS)}." if news else "")


async def _install(job: DeliveryJob, call: InstallDependencies, files: TreeFiles) -> None:
    bench, names = job.open_workspace(), call.packages or []
    command = packages.add_command(packages.choose_language(call, files), files, names, call.dev) if names else None
    is_for_pip = bool(names) and not command
    if is_for_pip:
        python_manifest.add_requirements(bench.files, files, names, call.dev)
    # A lock file that set-up made is no work of the editor's. The one that is made now is.
    installation.uninstall(job.worktree)
    commands = [command] if command else [] if is_for_pip else packages.lock_commands(files)
    _require(await bench.run_package_manager(job.sandbox_config, commands))
    bench.snapshot()
    _require(await bench.install(job.sandbox_config))
    if is_for_pip:  # Now their versions are known.
        python_manifest.add_requirements(bench.files, files, names, call.dev)
        bench.snapshot()
        bench.dependencies.mark_installed(job.worktree)


def _require(failed: ProcessResult | None) -> None:
    if failed:
        output = clip(failed.output.strip(), _OUTPUT_CHARACTERS)
        raise ToolError(f"Not installed ({failed.exit_description}), and the files are as they were.\n{output}")


async def update_locks(job: DeliveryJob, now: str) -> bool:
    """For an editor that changed a manifest by hand, and may have no network. Tells whether anything was run."""
    bench, repository = job.open_workspace(), job.repository
    earlier = map(repository.files, (job.state.tree, job.state.base_tree))
    commands = dict.fromkeys(each for since in earlier for each in packages.lock_commands(repository.files(now), since))
    if commands and (failed := await bench.run_package_manager(job.sandbox_config, commands)):
        await job.run.note(f"The lock file could not be updated ({failed.exit_description}). See {failed.log}.")
    return bool(commands)
