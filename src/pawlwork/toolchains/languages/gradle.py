"""Java, Kotlin and Groovy projects that Gradle builds."""

from collections.abc import Iterator
from importlib.resources import files as package_files
from shlex import quote

from pawlwork.toolchains.jdk import JvmInstaller
from pawlwork.toolchains.profiles import LanguageProfile
from pawlwork.toolchains.workspaces import folders_above
from pawlwork.workspace.git.tree_files import TreeFiles

_BUILD_FILES = ["build.gradle", "build.gradle.kts"]
_SETTINGS_FILES = ["settings.gradle", "settings.gradle.kts"]
# A daemon would not outlive its sandbox. With the build cache, a test task could be skipped and leave no report.
_OPTIONS = "-Dorg.gradle.daemon=false -Dorg.gradle.caching=false -Dorg.gradle.configuration-cache=false"


def _programs(folder: str, files: TreeFiles) -> list[str]:
    """The wrapper downloads the pinned Gradle. The machine's own serves where that download fails."""
    if f"{folder}gradlew" in files.entries:
        return ["./gradlew", "gradle"]
    return ["gradle"]


def _candidate_checks(folder: str, files: TreeFiles) -> Iterator[str]:
    if f"{folder}pom.xml" in files.entries:
        return  # Maven builds the same code.
    if any(folder + name in files.entries for name in [*_BUILD_FILES, *_SETTINGS_FILES]):
        for program in _programs(folder, files):
            yield f"{program} test --continue --offline"


def _is_subproject(folder: str, files: TreeFiles) -> bool:
    return not _has_settings(folder, files) and any(_has_settings(above, files) for above in folders_above(folder))


def _has_settings(folder: str, files: TreeFiles) -> bool:
    return any(folder + name in files.entries for name in _SETTINGS_FILES)


class _GradleInstaller(JvmInstaller):
    def project_command(self, folder: str, files: TreeFiles) -> str:
        if "pom.xml" in files.entries and not any("gradle" in check for check in self.context.checks):
            return ""
        script = package_files("pawlwork.toolchains").joinpath("probes/init.gradle").read_text(encoding="utf-8")
        init_folder = '"$GRADLE_USER_HOME"/init.d'
        install_script = f"mkdir -p {init_folder} && printf %s {quote(script)} > {init_folder}/pawlwork.gradle"
        downloads = " || ".join(f"{program} --quiet pawlworkDownload" for program in _programs("", files))
        return f"{install_script} && {{ {downloads}; }}"


PROFILE = LanguageProfile(
    name="gradle",
    order=60,
    files=[*_BUILD_FILES, *_SETTINGS_FILES],
    markers=[*_BUILD_FILES, *_SETTINGS_FILES],
    is_part_of_outer_project=_is_subproject,
    sources=[".java", ".kt", ".groovy"],
    candidate_checks=_candidate_checks,
    manifests=["*.gradle", "*.gradle.kts", "*gradle.properties", "*.versions.toml", "*gradle-wrapper.properties"],
    installer=_GradleInstaller,
    installed_paths=["*.gradle", "*.kotlin"],
    variables={"GRADLE_USER_HOME": "{cache}/gradle", "GRADLE_OPTS": _OPTIONS},
    managed_variables="GRADLE_.*",
    output_folders=["build"],
)
