from pathlib import Path

from pawlwork.workflows.sdk.gaps import gaps_as_problems
from pawlwork.workflows.sdk.problems.report import SdkProblem, SdkReport, format_problems
from pawlwork.workflows.sdk.problems.rules import SdkRule
from pawlwork.workflows.sdk.state import SdkState, Surveyed, unchecked_sdk_key


def query_problem(case, subject, message):
    place = {"language": "go", "operation": "list", "path": "client.go"}
    return SdkProblem(**place, kind="wire", rule=SdkRule.WIRE_QUERY, case=case, subject=subject, message=message)


def test_cases_are_grouped_by_their_subject_and_not_by_their_wording():
    problems = [
        query_problem("all", "query.limit", "5 was expected"),
        query_problem("all", "query.after", "5 was expected"),
        query_problem("zeros", "query.limit", "0 was expected"),
    ]
    headline = "client.go:1: error [wire-query] list, case 'all': 5 was expected"
    assert format_problems(problems).splitlines() == [headline, "    (likewise: zeros)", headline]


def test_every_rule_is_documented():
    page = (Path(__file__).parents[2] / "docs/sdk-evidence.md").read_text()
    assert [rule for rule in SdkRule if f"`{rule}`" not in page] == []


def test_an_sdk_whose_every_operation_has_a_gap_is_not_excused_as_a_whole():
    called = SdkReport(language="go", methods={"list": "List"}, gaps={"list": ["its result cannot be compared"]})
    Surveyed(reports=[called, SdkReport(language="rust")]).apply(state := SdkState())
    assert [name for name in ("go", "rust") if unchecked_sdk_key(name) in state.known] == ["rust"]


def test_a_problem_that_is_in_no_file_names_its_sdk_and_no_line():
    [gap] = gaps_as_problems(SdkReport(language="go", gaps={"list": ["no method was seen to call it"]}))
    assert gap.headline.startswith("go SDK: error [unchecked] list")
    broken = SdkProblem(language="go", kind="static", rule="build", path="go/", message="it does not build")
    assert broken.headline == "go SDK: error [build] it does not build"
