"""Settings that keep the real agents on the scripted model, and off every other address."""

import json
from pathlib import Path

KNOWN_MODEL = {"max_input_tokens": 32_000, "litellm_provider": "openai", "mode": "chat"}


def litellm_variables(model):
    lists = "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES"
    local = {f"LITELLM_LOCAL_{name}": "True" for name in lists}
    return {"OPENAI_API_BASE": model.url, "OPENAI_API_KEY": "x", **local}


def opencode_variables(model):
    """Its settings go into the user's own place, as they would."""
    models = {"m": {"limit": {"context": 99_999, "output": 999}, "cost": {"input": 1, "output": 1}}}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": model.url}, "models": models}
    settings = {"model": "l/m", "share": "disabled", "provider": {"l": provider}, "enabled_providers": ["l"]}
    (file := Path.home() / ".config/opencode/opencode.json").parent.mkdir(parents=True)
    file.write_text(json.dumps(settings))
    switches = ["DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH", "DISABLE_LSP_DOWNLOAD", "DISABLE_DEFAULT_PLUGINS", "PURE"]
    return {f"OPENCODE_{name}": "1" for name in switches} | {"npm_config_offline": "true"}
