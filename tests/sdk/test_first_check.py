"""`pawl sdk check` on an SDK that has no driver, with its baseline and waivers."""

import json
import tomllib

import pytest

from helpers.mail import WITHOUT_A_DRIVER, mail_files
from helpers.vectors import edited

RESOURCES, TRANSPORT = "mail/resources.py", "mail/transport.py"
UPDATE, REMOVE = "patchDomainsByDomainId", "deleteDomainsByDomainIdMembersByMemberId"
DROPS_LIMIT = TRANSPORT, """f"{path}?limit={params['limit']}\"""", "path"
LACKS_FIELD = RESOURCES, "    click_tracking: NotRequired[bool]\n", ""
WRONG_VERB = RESOURCES, '"PATCH"', '"PUT"'


@pytest.fixture
def mail(new_project):
    project = new_project().commit(mail_files("python") | {"pawl.toml": WITHOUT_A_DRIVER})

    def check(*edits, flags=()):
        project.write(files := edited(mail_files("python"), "python/", edits))
        result = project.pawl("sdk", "check", *flags)
        if result.code < 2:
            result.statuses = {name: row["python"] for name, row in result.json["operations"].items()}
            result.places = [(each["rule"], source_line(files, each)) for each in result.json["findings"]]
        return result

    project.check = check
    return project


def source_line(files, finding):
    return files.get(finding["path"], "").split("\n")[finding["line"] - 1].strip()


def test_the_client_and_each_method_are_found(mail):
    result = mail.check()
    assert (result.code, set(result.statuses.values())) == (0, {"consistent"})
    assert result.json["methods"]["python"][REMOVE] == "Members.remove"


def test_a_wrong_helper_is_one_finding_at_its_line(mail):
    result = mail.check(DROPS_LIMIT, (TRANSPORT, 'safe=""', 'safe="/"'))
    assert result.places == [
        ("wire-query", 'if params and "limit" in params:'),
        ("wire-path", 'return urllib.parse.quote(text, safe="/")'),
    ]
    assert result.json["findings"][0]["operations"] == ["getDomains", "getMembers"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "operation", "rule"),
    [
        (WRONG_VERB, UPDATE, "wire-method"),
        ((RESOURCES, '"/members"', '"/member"'), "getMembers", "wire-path"),
        (
            (RESOURCES, "(domain_id)}/members/{escape(member_id)", "(member_id)}/members/{escape(domain_id)"),
            REMOVE,
            "wire-path",
        ),
    ],
)
def test_a_mistake_in_the_route_is_not_learnt_as_the_mapping(mail, edit, operation, rule):
    findings = mail.check(edit).json["findings"]
    assert [(finding["operations"], finding["rule"]) for finding in findings] == [([operation], rule)]


@pytest.mark.slow
def test_a_method_is_matched_to_an_id_that_starts_with_a_version(mail):
    description = mail_files("python")["openapi.yaml"]
    named = description.replace("/members:\n    get: {", "/people:\n    get: { operationId: v1.members.list,")
    mail.write({"other.yaml": named, "pawl.toml": WITHOUT_A_DRIVER.replace("openapi.yaml", "other.yaml")})
    findings = mail.check().json["findings"]
    assert [(finding["operations"], finding["rule"]) for finding in findings] == [(["v1.members.list"], "wire-path")]


def test_what_cannot_be_filled_or_mapped_is_neither_wrong_nor_a_pass(mail):
    result = mail.check(LACKS_FIELD, (RESOURCES, "def remove(", "def _remove("))
    assert (result.code, result.places, result.json["consistent"]) == (1, [], False)
    assert result.statuses[UPDATE] == result.statuses[REMOVE] == "unchecked"
    assert result.json["not_checked"]["python"] == {
        UPDATE: ["no argument was found for body.click_tracking"],
        REMOVE: ["no method was seen to call it"],
    }


@pytest.mark.slow
def test_with_a_baseline_only_what_is_new_fails(mail):
    assert mail.check(DROPS_LIMIT, LACKS_FIELD, flags=["--update-baseline"]).code == 0
    moved = mail.check(DROPS_LIMIT, LACKS_FIELD, (TRANSPORT, "import json\n", "\n\nimport json\n"))
    assert (moved.code, moved.json["in_baseline"], moved.statuses["getDomains"]) == (0, 1, "wrong")
    assert [rule for rule, _ in mail.check(DROPS_LIMIT, LACKS_FIELD, WRONG_VERB).places] == ["wire-method"]
    assert mail.check(DROPS_LIMIT, LACKS_FIELD, (RESOURCES, "def remove(", "def _remove(")).code == 1


def test_a_waiver_covers_only_what_it_names(mail):
    waiver = '[[sdk.waivers]]\nrule = "wire-query"\noperation = "*Domains"\nreason = "There are few."\n'
    mail.write({"pawl.toml": WITHOUT_A_DRIVER + waiver})
    result = mail.check(DROPS_LIMIT)
    assert (result.code, result.statuses["getDomains"], result.statuses["getMembers"]) == (1, "waived", "wrong")


def test_no_method_is_called_where_it_could_reach_the_real_api(mail):
    result = mail.check(flags=["--sandbox=none"])
    [finding] = result.json["findings"]
    assert "only in a sandbox" in finding["message"] and set(result.statuses.values()) == {"unchecked"}


@pytest.mark.parametrize(
    ("files", "flags", "advice"),
    [
        ({"sdk-baseline.json": "<<<<<<< HEAD"}, [], "--update-baseline"),
        ({"sdk-baseline.json": '{"format": 2}'}, [], "newer Pawlwork"),
        ({}, ["--update-baseline", "--only=wire"], "covers all checks"),
        ({"pawl.toml": WITHOUT_A_DRIVER + '[[sdk.waivers]]\nrule = "lint"\nreason = " "'}, [], "the reason"),
        ({"pawl.toml": WITHOUT_A_DRIVER + '[[sdk.waivers]]\nrule = "build"\nreason = "Old."'}, [], "another rule"),
    ],
)
def test_bad_input_gets_one_line(mail, files, flags, advice):
    mail.write(files)
    result = mail.check(flags=flags)
    assert result.code == 2 and advice in result.err and result.err.count("\n") == 1


def test_an_sdk_that_does_not_build_gets_no_baseline(mail):
    result = mail.check((RESOURCES, "class Members:", "class Members"), flags=["--update-baseline"])
    assert result.code == 2 and not (mail.root / "sdk-baseline.json").exists()


def test_init_takes_the_tools_that_each_sdk_has(new_project, embedder):
    tox = (
        "[testenv:py]\ndeps =\n  pytest-cov\ncommands = pytest\n[testenv:lint]\ncommands =\n  flake8 --select=E9 mail\n"
    )
    manifest = json.dumps({"scripts": {"build": "tsc", "lint": "biome check", "format:check": "prettier -c ."}})
    project = new_project()
    project.commit(mail_files("python") | mail_files("typescript"))
    project.commit({"python/tox.ini": tox, "typescript/package.json": manifest, "typescript/pnpm-lock.yaml": ""})
    assert project.pawl("sdk", "init").code == 0
    python, typescript = tomllib.loads((project.root / "pawl.toml").read_text())["sdk"]["languages"].values()
    assert python == {
        "path": "python",
        "lint": '"{cache}"/venv/bin/flake8 --select=E9 mail',
        "packages": ["pytest-cov", "flake8"],
        "docs": "",
    }
    assert typescript["setup"] == "pnpm install --frozen-lockfile"
    assert typescript["lint"] == "pnpm run lint && pnpm run format:check"


@pytest.mark.slow
def test_an_internal_operation_is_checked_only_if_it_is_named(mail):
    description = mail_files("python")["openapi.yaml"] + "  /admin: { get: { x-internal: true } }\n"
    mail.write({"openapi.yaml": description})
    assert "getAdmin" not in mail.pawl("sdk", "check").json["operations"]
    assert mail.pawl("sdk", "check", "getAdmin").json["operations"] == {"getAdmin": {"python": "unchecked"}}


def test_a_secret_in_a_finding_is_masked_in_json_too(mail, monkeypatch):
    secret = "hunter2-hunter2-4711"
    monkeypatch.setenv("MAIL_API_KEY", secret)
    # A command's output is masked as it is read, but a request that the SDK sent is not.
    result = mail.check((RESOURCES, '"/members"', f'"/{secret}"'), flags=["--only=wire"])
    assert "/[secret]" in json.dumps(result.json["findings"]) and secret not in result.out
