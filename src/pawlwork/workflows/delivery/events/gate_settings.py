"""Which settings a verdict depends on: all but those named here, so that a new one cannot be forgotten."""

from fnmatch import fnmatch

from pawlwork.config.settings import Settings

_MODELS = ("model", "*_model", "*_prompt", "*_price", "base_url", "context_window", "text_mode", "skills")
_LIMITS = ("max_*", "stall_*", "rewind_after", "agent_timeout", "agent_silence")
_CONDUCT = ("review", "review_first", "complete_when_checks_pass", "learn", "safe", "queue", "sdk_threshold")
_SHIPPING = ("checkpoint_only", "pr", "remote", "forge*", "create_repo", "protected_files", "trusted_users", "notify")
_FOLLOWING = ("follow", "ci_*", "review_wait", "deploy", "deploy_*")
_UNRELATED = (*_MODELS, *_LIMITS, *_CONDUCT, *_SHIPPING, *_FOLLOWING, "kb_*", "support_*")


def changes_the_gate(before: Settings, after: Settings) -> bool:
    for name, value in after:
        if value != getattr(before, name) and not any(fnmatch(name, pattern) for pattern in _UNRELATED):
            return True
    return False
