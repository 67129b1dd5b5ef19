"""The rules that an SDK is checked against. docs/sdk-evidence.md explains each. A team's patterns add further ids."""

from enum import StrEnum


class SdkRule(StrEnum):
    # A command of the SDK's profile failed.
    SETUP = "setup"
    BUILD = "build"
    LINT = "lint"
    TEST = "test"

    # The driver.
    DRIVER = "driver"
    MISSING = "missing"
    WIRE_CRASH = "wire-crash"

    # The request that the SDK sent.
    WIRE_REQUEST = "wire-request"
    WIRE_METHOD = "wire-method"
    WIRE_PATH = "wire-path"
    WIRE_QUERY = "wire-query"
    WIRE_HEADER = "wire-header"
    WIRE_BODY = "wire-body"
    WIRE_REFUSAL = "wire-refusal"

    # What the SDK returned to its caller.
    WIRE_RESULT = "wire-result"
    WIRE_ERROR = "wire-error"

    # The source code.
    DRIVER_BUILDS_REQUEST = "driver-builds-request"
    KNOWS_THE_CASES = "knows-the-cases"

    # The docs.
    DOC_PAGE = "doc-page"
    DOC_EXAMPLE = "doc-example"
    DOC_PARAMETER = "doc-parameter"
    DOC_ERROR = "doc-error"
    DOC_INVENTED = "doc-invented"
    DOC_DEFAULT = "doc-default"
    EXAMPLE = "example"


BUILD_RULES = (SdkRule.SETUP, SdkRule.BUILD)
# After a violation of one of these, the remaining checks could not run.
PREREQUISITE_RULES = (*BUILD_RULES, SdkRule.DRIVER)
# These are about the reply, so showing the request would not help.
REPLY_RULES = (SdkRule.WIRE_RESULT, SdkRule.WIRE_ERROR)
