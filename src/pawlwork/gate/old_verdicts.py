"""Fills in the fields that findings and check results lack in journals of the first release.

That release stored these facts only as text, so this is the one place that reads a message as data. The patterns
match that release's wording, and do not follow today's.
"""

import re

from pawlwork.gate import rule_table as rules
from pawlwork.gate.finding_identity import TEXT_ONLY

_ACCEPTED_REMARK = " A person accepted that."
_TEST_ID = re.compile(r"(?s)(.+?) (?:no longer runs|no longer asserts|is now skipped|passes only (?:in its|with the))")
_SETUP_ERROR = re.compile(r"(?s)Installing the dependencies failed \((.*)\)\. Read ")
_RECOMMENDED_FLAG = re.compile(r"Pass (--\S+[^,]*),")
_EXIT_STATUS = re.compile(r"exit status (-?\d+)")


def finding_fields(rule_id: str, message: str) -> dict[str, object]:
    rule = rules.rule_with_id(rule_id)
    statement = message.removesuffix(_ACCEPTED_REMARK)
    fields: dict[str, object] = {
        "variant": TEXT_ONLY,
        "subject": statement.partition(" As the base")[0],
        "accepted": statement != message,
    }
    test = _TEST_ID.match(message)
    if test and (rule.is_about_one_test or rule == rules.RUNNER_BENT):
        fields["test"] = test[1]
    setup_error = _SETUP_ERROR.match(message)
    if setup_error and rule == rules.SETUP_FAILED:
        fields["detail"] = setup_error[1]
    flag = _RECOMMENDED_FLAG.search(message)
    if flag and rule.is_hint:
        fields["flag"] = flag[1]
    return fields


def check_result_fields(ending: str) -> dict[str, object]:
    status = _EXIT_STATUS.fullmatch(ending)
    return {"exit_code": int(status[1]) if status else None, "timed_out": ending.startswith("timed out")}
