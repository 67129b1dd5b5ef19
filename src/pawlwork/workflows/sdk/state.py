"""The state and the events of an SDK run, and of its children."""

from collections.abc import Collection
from typing import Any, Literal

from pydantic import ConfigDict, Field

from pawlwork.engine.events import Event
from pawlwork.engine.state import FrozenModel
from pawlwork.gate.check import Check
from pawlwork.gate.factory import configured_checks
from pawlwork.gate.report import TerminalLines
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import DeliveryState, ReviewIssue
from pawlwork.workflows.sdk.gaps import gaps_as_problems
from pawlwork.workflows.sdk.problems.report import OperationStatus, SdkProblem, SdkReport, format_problems
from pawlwork.workflows.sdk.update.versions import VersionStep
from pawlwork.workflows.sdk.wire.conformance import Conformance

# The names of the three workflows: the whole run, a delivery to another repository, and one task in one language.
SDK = "sdk"
ONE_REPOSITORY = "sdk-repository"
ONE_LANGUAGE = "sdk-language"

SdkRequestKind = Literal["new", "update", "fix", "drivers", "prompt"]

# These take the place of an operation's name in a task. No real name is empty or starts with a space.
WHOLE_SDK = ""
DRIVER = " driver"


class SdkTask(FrozenModel):
    operation: str
    languages: list[str]

    @property
    def label(self) -> str:
        return task_label(self.operation)


def task_label(operation: str) -> str:
    return {WHOLE_SDK: "the SDK as a whole", DRIVER: "the driver"}.get(operation, operation)


class OpenTests(FrozenModel):
    """The tests in one file that may change with an operation."""

    language: str
    operation: str
    path: str
    tests: list[str] | None  # None stands for the whole file, in a language whose tests cannot be told apart.


class SdkRelease(FrozenModel):
    """What an update adds to one SDK's changelog and version."""

    language: str
    step: VersionStep
    old_version: str
    new_version: str  # It is empty if the version stays, and `obstacle` then says why.
    obstacle: str
    entries: dict[str, list[str]]  # By heading, such as "Removed".

    def __str__(self) -> str:
        if self.new_version:
            return f"The {self.language} SDK goes from {self.old_version} to {self.new_version}, a {self.step} step."
        return f"The {self.language} SDK is due a {self.step} step, which is left to you, since {self.obstacle}."


def unchecked_sdk_key(language: str) -> str:
    """The entry in `SdkState.known` for an SDK in which the survey could check no operation."""
    return f"{language} *"


class Evaluation(FrozenModel):
    """Submit your scores, each from 0 to 100. This ends your turn."""

    model_config = ConfigDict(str_max_length=20_000)

    interface: int = Field(ge=0, le=100, description="Whether names, types and errors say what the operation means")
    idiom: int = Field(ge=0, le=100, description="Whether it reads like the language, and like the rest of this SDK")
    docs: int = Field(ge=0, le=100, description="Whether a newcomer could use it from its page alone")
    advice: list[ReviewIssue] = Field(
        default_factory=list, max_length=30, description="A concrete change for each loss"
    )

    @property
    def score(self) -> int:
        """The lowest of the three, so that good code cannot make up for bad docs."""
        return min(self.interface, self.idiom, self.docs)

    def __str__(self) -> str:
        return f"interface {self.interface}, idiom {self.idiom}, docs {self.docs}"


class SdkTaskResult(FrozenModel):
    """The result of one task in one language."""

    language: str
    operation: str
    run: str
    rounds: int
    evaluation: Evaluation | None


class RepositoryDelivery(FrozenModel):
    """The result of the delivery to another repository."""

    repository: str
    run: str
    branch: str
    pull_request: dict[str, Any] | None
    message: str


class SdkState(DeliveryState):
    home: str = ""  # The root of the repository that has the API description.
    heads: dict[str, str] = Field(default_factory=dict)  # Each repository's starting commit, by its root.
    languages: list[str] = Field(default_factory=list)  # The languages that the run works on.
    conformance: Conformance = Conformance()
    targets: list[str] = Field(default_factory=list)  # The operations that must have no problem at all.
    known: list[str] = Field(default_factory=list)  # The identities of earlier problems, which may remain.
    since: str = ""  # A commit of `home` with the earlier version of the description, if there is one.
    accepts_baseline: bool = False  # Findings in the committed baseline may remain, in a target too.
    due: list[SdkProblem] = Field(default_factory=list)  # Removals and deprecations that an SDK has yet to make.
    open_tests: list[OpenTests] = Field(default_factory=list)
    releases: list[SdkRelease] = Field(default_factory=list)

    request: SdkRequestKind = "fix"
    named: list[str] = Field(default_factory=list)  # The operations that the request is about.
    is_only_about_changes: bool = False  # The user chose `since`, and so limited the request to what changed after it.
    writes_releases: bool = False
    survey: list[SdkReport] = Field(default_factory=list)
    cases: list[str] = Field(default_factory=list)  # One line for each case, as the plan shows them.
    tasks: list[SdkTask] = Field(default_factory=list)  # The tasks that remain.
    trees: dict[str, str] = Field(default_factory=dict)  # Each repository's tree with the finished tasks.
    results: list[SdkTaskResult] = Field(default_factory=list)
    elsewhere: list[RepositoryDelivery] = Field(default_factory=list)

    static: list[SdkProblem] = Field(default_factory=list)  # The static problems of a child's latest round.
    evaluation: Evaluation | None = None

    def statuses_of(self, operation: str) -> set[OperationStatus]:
        """The statuses that the survey found for an operation, over all SDKs."""
        return {report.standing(operation) for report in self.survey}

    def is_about(self, operation: str) -> bool:
        return not self.named or operation in self.named

    def known_problems_in(self, languages: Collection[str]) -> list[str]:
        prefixes = tuple(f"{language} " for language in languages)
        return [identity for identity in self.known if identity.startswith(prefixes)]

    def move_checkout(self, checkout: str) -> None:
        moved = {self.checkout: checkout}
        self.home = moved.get(self.home, self.home)
        self.heads = {moved.get(root, root): commit for root, commit in self.heads.items()}
        self.trees = {moved.get(root, root): tree for root, tree in self.trees.items()}
        super().move_checkout(checkout)

    @property
    def checks(self) -> list[Check]:
        """Leaves out the plan's criteria. They name the SDK checks, which are not run as shell commands."""
        return configured_checks(self.settings)

    @property
    def allowed_test_changes(self) -> list[str]:
        """A child run for one language has no plan of its own that would open its tests."""
        allowed = super().allowed_test_changes
        return allowed if self.plan else [*allowed, *(entry.path for entry in self.open_tests)]

    @property
    def objects(self) -> dict[str, set[str]]:
        objects = dict(super().objects)
        for root, tree in self.trees.items():
            objects[root] = objects.get(root, set()) | ({tree} - {self.base_tree})
        return objects

    def summary(self) -> dict[str, Any]:
        summary = super().summary() | self.model_dump(include={"results", "elsewhere", "releases"})
        if summary["plans"]:
            summary["plans"][-1]["cases"] = self.cases
        return summary


class SdkRunRequested(Event[SdkState]):
    tag = "sdk.commissioned/1"
    home: str
    heads: dict[str, str]
    languages: list[str]
    conformance: Conformance
    request: SdkRequestKind = "fix"
    named: list[str] = Field(default_factory=list)
    targets: list[str] = Field(default_factory=list)
    known: list[str] = Field(default_factory=list)
    survey: list[SdkReport] = Field(default_factory=list)
    results: list[SdkTaskResult] = Field(default_factory=list)
    since: str = ""
    accepts_baseline: bool = False
    is_only_about_changes: bool = False
    writes_releases: bool = False
    due: list[SdkProblem] = Field(default_factory=list)
    open_tests: list[OpenTests] = Field(default_factory=list)
    releases: list[SdkRelease] = Field(default_factory=list)

    def apply(self, state: SdkState) -> None:
        for name in type(self).model_fields.keys() - Event.model_fields.keys():
            setattr(state, name, getattr(self, name))


class Surveyed(Event[SdkState]):
    tag = "sdk.surveyed/1"
    reports: list[SdkReport]

    def apply(self, state: SdkState) -> None:
        state.survey = self.reports
        known = []
        for report in self.reports:
            known += [problem.identity for problem in report.problems]
            known += [problem.identity for problem in gaps_as_problems(report)]
            if report.is_unchecked:
                known.append(unchecked_sdk_key(report.language))
        state.known = sorted(known)


class DueProblemsFound(Event[SdkState]):
    tag = "sdk.due/1"
    problems: list[SdkProblem]

    def apply(self, state: SdkState) -> None:
        state.due = self.problems


class Routed(Event[SdkState]):
    tag = "sdk.routed/1"
    request: Literal["new", "update"]
    named: list[str]
    accepts_baseline: bool = False

    def apply(self, state: SdkState) -> None:
        state.request = self.request
        state.named = self.named
        state.accepts_baseline = self.accepts_baseline

    def describe(self) -> TerminalLines:
        return [("plain", f"routed to `sdk {self.request}` for {one_line(', '.join(self.named), 200)}")]


class RulesRead(Event[SdkState]):
    """The planner has read the business rules for one operation."""

    tag = "sdk.rules_read/1"
    operation: str
    additions: Conformance


class TasksScheduled(Event[SdkState]):
    tag = "sdk.scheduled/1"
    conformance: Conformance
    cases: list[str]
    tasks: list[SdkTask]
    trees: dict[str, str]
    open_tests: list[OpenTests] = Field(default_factory=list)
    releases: list[SdkRelease] = Field(default_factory=list)

    def apply(self, state: SdkState) -> None:
        state.conformance = self.conformance
        state.cases = self.cases
        state.tasks = self.tasks
        state.trees = self.trees
        state.open_tests = self.open_tests
        state.releases = self.releases
        state.targets = []


class TaskDone(Event[SdkState]):
    tag = "sdk.task_done/1"
    trees: dict[str, str]
    results: list[SdkTaskResult]

    def apply(self, state: SdkState) -> None:
        state.targets = [*state.targets, state.tasks[0].operation]
        state.tasks = state.tasks[1:]
        state.trees = self.trees
        state.results = [*state.results, *self.results]


class ReleasesWritten(Event[SdkState]):
    tag = "sdk.releases_written/1"
    trees: dict[str, str]
    releases: list[SdkRelease]  # Those of the SDKs that did change.

    def apply(self, state: SdkState) -> None:
        state.trees = self.trees
        state.releases = self.releases

    def describe(self) -> TerminalLines:
        return [("plain", str(release)) for release in self.releases]


class RepositoriesDelivered(Event[SdkState]):
    tag = "sdk.delivered_elsewhere/1"
    deliveries: list[RepositoryDelivery]

    def apply(self, state: SdkState) -> None:
        state.elsewhere = self.deliveries


class ContextRetrieved(Event[SdkState]):
    tag = "sdk.retrieved/1"
    goal: str
    found: list[str]

    def apply(self, state: SdkState) -> None:
        state.goal = self.goal

    def describe(self) -> TerminalLines:
        return [("plain", f"retrieved: {one_line(', '.join(self.found), 300) or 'nothing'}")]


class SdkChecked(Event[SdkState]):
    tag = "sdk.examined/1"
    problems: list[SdkProblem]  # Only the blocking problems.
    is_static: bool = False

    def apply(self, state: SdkState) -> None:
        if self.is_static:
            state.static = self.problems

    def describe(self) -> TerminalLines:
        lines = format_problems(self.problems, 4).splitlines()
        return [("bad", line[:400]) for line in lines[:30]]


class Evaluated(Event[SdkState]):
    tag = "sdk.evaluated/1"
    evaluation: Evaluation

    def apply(self, state: SdkState) -> None:
        state.evaluation = self.evaluation

    def describe(self) -> TerminalLines:
        return [("plain", f"score {self.evaluation.score}: {self.evaluation}")]
