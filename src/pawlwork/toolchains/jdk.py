"""Chooses the JDK for a Maven or Gradle project, among those that the machine has."""

import re
from pathlib import Path

from pawlwork.toolchains.host_programs import program_version
from pawlwork.toolchains.installer import Installer
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import ToolEnvironment

_RELEASES_BY_FILE = {
    ".java-version": r"^(\d+)",
    ".sdkmanrc": r"^java=(\d+)",
    "pom.xml": r"<(?:maven\.compiler\.(?:release|target)|java\.version|release)>(\d+)<",
    "build.gradle": r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|VERSION_)(\d+)",
    "build.gradle.kts": r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|VERSION_)(\d+)",
}
_JDK_FOLDERS = ["/usr/lib/jvm", "~/.sdkman/candidates/java"]


class JvmInstaller(Installer):
    def tool_environment(self, tree: Path) -> ToolEnvironment:
        jdk = _newer_jdk(self.context.files)
        if not jdk:
            return ToolEnvironment()
        return ToolEnvironment({"JAVA_HOME": str(jdk)}, [jdk / "bin"], [jdk])


def _newer_jdk(files: TreeFiles) -> Path | None:
    """The oldest JDK that can build the project, if the default one cannot. A JDK builds for older releases too."""
    wanted = _wanted_release(files)
    if wanted <= 8 or (wanted,) <= program_version("javac"):
        return None
    suitable = []
    for folder in _JDK_FOLDERS:
        for release_file in Path(folder).expanduser().glob("*/release"):
            version = re.search(r'JAVA_VERSION="(\d+)', release_file.read_text(errors="replace"))
            if version and int(version[1]) >= wanted and (release_file.parent / "bin/javac").exists():
                suitable.append((int(version[1]), release_file.parent))
    if not suitable:
        return None
    return min(suitable)[1]


def _wanted_release(files: TreeFiles) -> int:
    for path, pattern in _RELEASES_BY_FILE.items():
        release = re.search(pattern, files.text(path) or "", re.M)
        if release:
            return int(release[1][:3])
    return 0
