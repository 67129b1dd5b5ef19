"""What a rule reports.

These models are stored in journals and printed by `--json`, so fields keep their names, and new ones need defaults.
"""

from collections.abc import Iterable

from pydantic import model_validator

from pawlwork.engine.state import FrozenModel
from pawlwork.gate import old_verdicts
from pawlwork.gate.finding_identity import build_identity
from pawlwork.gate.rule_table import Rule, Severity, rule_with_id
from pawlwork.text import one_line

_SEVERITY_ORDER = ("fail", "suspect", "note")


class Finding(FrozenModel):
    """Something that a rule reports. Create one with `Finding.of`.

    `message` is only for people and models to read. Whatever code needs to know is in the other fields.
    """

    rule: str
    path: str = ""
    line: int = 0
    message: str
    severity: Severity = "note"
    accepted: bool = False  # A person accepted it earlier, so it is now a note.
    flag: str = ""  # The command-line flag that `advice` recommends, such as "--check-port 5432".
    diff: str = ""  # An edit that the message speaks of.

    # With the rule and the path, these make up the identity.
    test: str = ""  # The id of the test that it is about.
    check: str = ""  # The command of the check that it is about.
    variant: str = ""  # Which form it takes, if the rule has several.
    subject: str = ""  # Anything else that it is about, such as a function, a package or a program.
    detail: str = ""  # What the rule saw, such as a linter's message.
    advice: str = ""  # What the sandbox lacks, and the setting that provides it.

    @classmethod
    def of(
        cls,
        rule: Rule,
        message: str,
        *,
        severity: Severity | None = None,
        path: str = "",
        line: int = 0,
        test: str = "",
        check: str = "",
        variant: str = "",
        subject: str = "",
        detail: str = "",
        advice: str = "",
        flag: str = "",
    ) -> "Finding":
        """Put each value that varies in `message` into a field too. Otherwise a consent covers every value."""
        return cls(
            rule=rule.id,
            message=message,
            severity=severity or rule.severity,
            path=path,
            line=line,
            test=test,
            check=check,
            variant=variant,
            subject=subject,
            detail=detail,
            advice=advice,
            flag=flag,
        )

    @model_validator(mode="before")
    @classmethod
    def _upgrade_old_format(cls, data: object) -> object:
        if isinstance(data, dict) and "variant" not in data:
            return old_verdicts.finding_fields(str(data.get("rule")), str(data.get("message"))) | data
        return data

    @property
    def definition(self) -> Rule:
        """Its row in the rule table."""
        return rule_with_id(self.rule)

    @property
    def identity(self) -> str:
        """The same for as long as this is the same finding, however its line shifts or its message is worded."""
        fields = {
            "test": self.test,
            "check": one_line(self.check),
            "variant": self.variant,
            "subject": self.subject,
            "detail": self.detail,
            "advice": self.advice,
        }
        return build_identity(self.definition, self.path, fields)

    @property
    def place(self) -> str:
        if self.line:
            return f"{self.path}:{self.line}"
        return self.path

    def as_accepted(self) -> "Finding":
        message = f"{self.message} A person accepted that."
        return self.model_copy(update={"accepted": True, "severity": "note", "message": message})

    def __str__(self) -> str:
        return f"{self.place} {self.message}".strip()


def sort_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The most severe come first. Duplicates are dropped."""
    distinct = dict.fromkeys(findings)
    return sorted(distinct, key=lambda finding: _SEVERITY_ORDER.index(finding.severity))
