"""The dependencies that a change adds or alters, as a verdict lists them."""

from pawlwork.gate.verdict import Dependency
from pawlwork.toolchains.languages.python.requirements import parse_requirement as parse_requirement
from pawlwork.toolchains.manifests import changed_packages
from pawlwork.toolchains.manifests import declared_package_names as declared_package_names
from pawlwork.workspace.git.repository import TreeFiles


def changed_dependencies(old: TreeFiles, new: TreeFiles) -> list[Dependency]:
    return [
        Dependency(name=package.name, version=package.version, was=package.old_version, manifest=package.manifest)
        for package in changed_packages(old, new)
    ]
