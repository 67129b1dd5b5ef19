import pytest

from pawlwork.config.loader import load_settings
from pawlwork.config.settings import Settings
from pawlwork.config.writer import save_user_setting
from pawlwork.errors import PawlError
from pawlwork.home import user_settings_file
from pawlwork.models.catalogue import pricing_for
from pawlwork.models.messages import TokenUsage
from pawlwork.models.providers import parse_model


def test_a_flag_beats_a_variable_beats_the_repository_beats_the_user(tmp_path, monkeypatch):
    user_settings_file().parent.mkdir()
    user_settings_file().write_text("max_rounds = 1\nmax_failures = 1\nmax_tokens = 1\nmax_steps = 1\n")
    (tmp_path / "pawl.toml").write_text("max_rounds = 2\nmax_failures = 2\nmax_tokens = 2\n")
    monkeypatch.setenv("PAWL_MAX_ROUNDS", "3")
    monkeypatch.setenv("PAWL_MAX_FAILURES", "3")
    settings = load_settings(tmp_path, {"max_rounds": "4"})
    assert (settings.max_rounds, settings.max_failures, settings.max_tokens, settings.max_steps) == (4, 3, 2, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_a_settings_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = '\r\nchecks = ["echo 退款说明"]\r\n\r\nmax-runtime = "1h30m"\r\n[reviewer]\r\nmodel = "a:b"\r\n'
    (tmp_path / "pawl.toml").write_bytes(text.encode(encoding))
    settings = load_settings(tmp_path, {})
    assert (settings.checks, settings.max_runtime, settings.reviewer_model) == (["echo 退款说明"], 5400, "a:b")


@pytest.mark.parametrize("name", ["max_rounds", "max_failures", "max_tokens", "max_runtime", "max_cost"])
def test_l6_only_the_word_none_lifts_a_limit(name):
    assert getattr(load_settings(None, {name: "none"}), name) is None
    for value in ("abc", "-1", "0", "", "nan", "inf", "1e999", True):
        with pytest.raises(PawlError, match=name.replace("_", "-")):
            load_settings(None, {name: value})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_round = 3", "Did you mean max_rounds"),
        ("max_rounds = ", "not valid TOML"),
        ('sandbox = "none"', "pass --sandbox none"),
        ("format = 2", "Upgrade"),
        ('progress_file = "../x"', "inside the repository"),
        ('base_url = "https://me:hunter2@example.com"', "^Bad value for base_url.*PAWL_API_KEY"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_l6_a_bad_file_is_explained(tmp_path, text, message):
    (tmp_path / "pawl.toml").write_text(text)
    with pytest.raises(PawlError, match=message):
        load_settings(tmp_path, {})


def test_a_bad_value_with_a_password_is_not_repeated(tmp_path):
    with pytest.raises(PawlError, match="Bad value for --remote"):
        load_settings(tmp_path, {"remote": "https://me:hunter22@forge.example/a/b.git"})


def test_l6_a_misspelt_variable_is_refused(monkeypatch):
    monkeypatch.setenv("PAWL_MAX_ROUND", "3")
    with pytest.raises(PawlError, match="Did you mean PAWL_MAX_ROUNDS"):
        load_settings(None, {})


def test_an_address_stays_with_the_model_it_was_named_for(tmp_path):
    (tmp_path / "pawl.toml").write_text('model = "qwen3:8b"\nbase_url = "http://127.0.0.1:1/v1"')
    settings = load_settings(tmp_path, {})
    assert parse_model("qwen3:8b", settings).base_url == "http://127.0.0.1:1/v1"
    assert parse_model("anthropic:x", settings).base_url is None
    assert load_settings(tmp_path, {"model": "anthropic:x"}).base_url is None


def test_saving_a_model_keeps_the_rest_of_the_file():
    user_settings_file().parent.mkdir()
    user_settings_file().write_text('[reviewer]\nprompt = "Be brief."\n')
    save_user_setting("model", "ollama:x")
    assert (load_settings(None, {}).model, load_settings(None, {}).reviewer_prompt) == ("ollama:x", "Be brief.")


def test_a_hosted_reviewer_gets_neither_the_editors_address_nor_its_price():
    flags = {"base_url": "http://127.0.0.1:1/v1", "editor_model": "qwen", "input_price": 0, "output_price": 0}
    settings = load_settings(None, flags)
    reviewer = parse_model("openai:gpt-4o", settings)
    assert reviewer.base_url is None and pricing_for(reviewer, settings)(TokenUsage(input_tokens=1000)) > 0


def test_the_address_is_the_reviewers_when_no_other_model_is_named():
    settings = load_settings(None, {"base_url": "http://127.0.0.1:1", "reviewer_model": "anthropic:x"})
    assert parse_model("anthropic:x", settings).base_url == "http://127.0.0.1:1"


@pytest.mark.parametrize("model", ["ollama:x", "local:x", "anthropic:x"])
@pytest.mark.parametrize("role", ["model", "reviewer_model"])
def test_fault_d17_another_provider_gets_neither_the_files_address_nor_its_price(tmp_path, role, model):
    (tmp_path / "pawl.toml").write_text(f'{role} = "qwen"\nbase_url = "http://127.0.0.1:1/v1"\ninput_price = 0')
    settings = load_settings(tmp_path, {"model": model})
    assert (parse_model(model, settings).base_url, settings.input_price) == (None, None)
    assert load_settings(tmp_path, {"model": "qwen3:8b"}).base_url == "http://127.0.0.1:1/v1"


def test_fault_d17_saving_a_known_key_replaces_it():
    user_settings_file().parent.mkdir()
    user_settings_file().write_text('# Mine.\nagent = "builtin"\n')
    save_user_setting("agent", "opencode")
    assert user_settings_file().read_text() == '# Mine.\nagent = "opencode"\n'


def test_each_setting_belongs_to_exactly_one_group():
    names_by_group = [name for group in reversed(Settings.__bases__) for name in group.model_fields]
    assert names_by_group == list(Settings.model_fields)
