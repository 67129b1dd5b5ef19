import re

import pytest

from pawlwork.cli.command import CommandGroup
from pawlwork.cli.main import parse_arguments
from pawlwork.cli.parser import build_parser, find_commands, insert_implied_command
from pawlwork.errors import PawlError


def command_lines():
    for module, command in find_commands():
        if isinstance(command, CommandGroup):
            yield from ([command.name, subcommand.name] for _, subcommand in find_commands(module))
        else:
            yield [command.name]


def test_help_lists_every_command_once_under_its_job_with_delivery_first():
    text = build_parser().format_help()
    listed = re.findall(r"(?m)^  ([a-z]+) ", text)
    assert sorted(listed) == sorted(command.name for _, command in find_commands())
    assert listed[:3] == ["run", "goal", "verify"]
    assert re.findall(r"(?m)^[A-Z].*:$", text)[:2] == ["Deliver a change:", "Answer and steer a run:"]


def test_every_command_has_help_and_takes_json_and_debug(capsys):
    parser = build_parser()
    for words in command_lines():
        with pytest.raises(SystemExit):
            parser.parse_args([*words, "--help"])
        assert capsys.readouterr().out.split()[: len(words) + 5] == [
            *["usage:", "pawl", *words],
            *["[-h]", "[--json]", "[--debug]"],
        ]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["eval", "suite.toml"], ["eval", "run", "suite.toml"]),
        (["--debug", "--json", "eval", "suite.toml"], ["--debug", "--json", "eval", "run", "suite.toml"]),
        (["eval", "import", "a", "b"], ["eval", "import", "a", "b"]),
        (["eval", "--help"], ["eval", "--help"]),
        (["sdk", "Add paging"], ["sdk", "ask", "Add paging"]),
        (["sdk", "chek"], ["sdk", "chek"]),
        (["tell", "eval", "sdk"], ["tell", "eval", "sdk"]),
    ],
)
def test_a_short_form_is_expanded(typed, meant):
    assert insert_implied_command(typed) == meant


@pytest.mark.parametrize(("argv", "message"), [([], "required: COMMAND"), (["stauts"], "argument COMMAND: invalid")])
def test_a_missing_or_unknown_command_is_refused(argv, message):
    with pytest.raises(PawlError, match=message):
        parse_arguments(argv)
