"""Java and Kotlin projects that Maven builds."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.toolchains.jdk import JvmInstaller
from pawlwork.toolchains.profiles import CommandRule, LanguageProfile, ManifestFormat
from pawlwork.toolchains.workspaces import declared_above

_SETTING_ELEMENTS = ["build", "properties", "profiles", "modules", "packaging"]
_TAG = re.compile(r"(?s)<!--.*?-->|<!\[CDATA\[.*?]]>|<(?P<closes>/?)(?P<name>[\w.:-]+)[^>]*>")
_FIELD = re.compile(r"<(\w+)>\s*([^<\s]*)\s*</")
# Surefire fetches its provider only when it is about to run tests, so it is given a filter that matches none.
_SETUP = (
    "{mvn} --batch-mode --quiet --fail-never test '-Dtest=*#noTestHasThisName' -Dsurefire.failIfNoSpecifiedTests=false"
    " -DfailIfNoTests=false -Dmaven.compiler.failOnError=false && {mvn} --batch-mode --quiet clean"
)
# A project's enforcer plugin may demand a newer Maven than the machine has. Maven can download that itself.
_UPGRADE_IF_DEMANDED = (
    """if mvn --batch-mode --quiet validate 2>&1 | grep -q RequireMavenVersion; then (
cd "$XDG_CACHE_HOME" && mvn --batch-mode --quiet dependency:copy -DoutputDirectory=. -Dartifact={artifact} &&
mkdir -p newer-maven && tar -xzf apache-maven-*.tar.gz --strip-components=1 -C newer-maven
); hash -r; fi"""
).format(artifact="org.apache.maven:apache-maven:3.9.11:tar.gz:bin")
_WITH_MAVEN = f"{_UPGRADE_IF_DEMANDED}; {_SETUP.format(mvn='mvn')}"
_WITH_WRAPPER = _SETUP.format(mvn="sh mvnw")  # It downloads the pinned Maven.
# Maven's own JVM ends before its optimising compiler would pay off. Tests run in another JVM.
# Without that compiler its frames are larger, and javac would run out of stack on long expressions.
_JVM_OPTIONS = "-Dmaven.repo.local={cache}/maven -XX:+IgnoreUnrecognizedVMOptions -XX:TieredStopAtLevel=1 -Xss8m"


def _read_dependencies(text: str) -> Iterator[tuple[str, str]]:
    for block in text.split("<dependency>")[1:]:
        fields: dict[str, str] = {}
        for tag, value in _FIELD.findall(block.partition("</dependency>")[0]):
            fields.setdefault(tag, value)  # Exclusions come later, and use the same tags.
        yield f"{fields.get('groupId')}:{fields.get('artifactId')}", fields.get("version", "")


def _copy_settings(donor: str, manifest: str, elements: Sequence[str]) -> str | None:
    """The manifest keeps its dependencies, and its version and parent, by which the modules find each other."""
    settings = [donor[start:end] for start, end in _top_level_elements(donor, elements)]
    replaced = _top_level_elements(manifest, elements)
    if not donor or [text.split() for text in settings] == [manifest[start:end].split() for start, end in replaced]:
        return None
    for start, end in reversed(replaced):
        manifest = manifest[:start] + manifest[end:]
    before, _, after = manifest.rpartition("</project>")
    return "\n".join([before, *settings, f"</project>{after}"])


def _top_level_elements(pom: str, names: Sequence[str]) -> list[tuple[int, int]]:
    """Where each starts and ends. The same names occur further down, as in a profile."""
    elements = []
    depth = start = 0
    for tag in _TAG.finditer(pom):
        if not tag["name"] or tag[0].endswith("/>"):
            continue
        depth += -1 if tag["closes"] else 1
        if depth == 2 and not tag["closes"]:
            start = tag.start()
        elif depth == 1 and tag["closes"] and tag["name"] in names:
            elements.append((start, tag.end()))
    return elements


PROFILE = LanguageProfile(
    name="maven",
    order=50,
    files=["pom.xml"],
    markers=["pom.xml"],
    sources=[".java", ".kt"],
    test_signs=["@Test", "Test extends", "ParameterizedTest"],
    is_workspace_member=declared_above({"pom.xml": "<modules>"}),
    checks_whole_workspace=True,
    installer=JvmInstaller,
    linter_files=r"(^|/)(checkstyle|spotbugs|pmd)[\w-]*\.xml$",
    manifests=["pom.xml", "*/pom.xml"],
    manifest_formats=[ManifestFormat("pom.xml", _read_dependencies, _copy_settings, _SETTING_ELEMENTS)],
    setup=[
        CommandRule(f"{{ {_WITH_WRAPPER}; }} || {{ {_WITH_MAVEN}; }}", files=[".mvn/wrapper/maven-wrapper.properties"]),
        CommandRule(_WITH_MAVEN, files=["pom.xml"]),
    ],
    install_commands=["mvn * dependency:*"],
    variables={"MAVEN_OPTS": _JVM_OPTIONS, "MAVEN_USER_HOME": "{cache}/maven-wrapper"},
    managed_variables="MAVEN_OPTS",
    program_folders=["{cache}/newer-maven/bin"],
    caches=["maven"],
    error_line=r"^\[ERROR\] (Failed to execute|Rule \d|\S+\.java:)",
    output_folders=["target"],
    setup_errors=r"(is|are) not supported in -source",
)
