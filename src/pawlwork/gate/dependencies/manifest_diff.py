"""The dependencies that a change adds or alters, as a verdict lists them."""

from pawlwork.gate.verdict import Dependency
from pawlwork.toolchains.manifests import changed_packages
from pawlwork.workspace.git.tree_files import TreeFiles


def changed_dependencies(old: TreeFiles, new: TreeFiles) -> list[Dependency]:
    return [
        Dependency(name=package.name, version=package.version, was=package.old_version, manifest=package.manifest)
        for package in changed_packages(old, new)
    ]
