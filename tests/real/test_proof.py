"""Reach and mutants on each language's real runners."""

import json
import shutil

import pytest

from helpers.installs import INSTALLS, NEEDS_INSTALLS
from helpers.manifests import manifest_of

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(600)]

# In each, the tests miss the boundary on line 3, and only an old failure reaches `refund`, on line 9.
BODY = "\n    if (total < 0) { return 0; }\n    if (total >= 50) {\n        return 1;\n    }\n    return 2;\n}\n"
JAVASCRIPT = "function fee(total) {" + BODY + "function refund(total) {\n    return total + OFFSET;\n}\n"
TESTS = "it('fees', () => { assert.equal(fee(70), 1); assert.equal(fee(9), 2); });\n"
TESTS += "it('refunds', () => assert.equal(refund(1), 9));\n"
COMMON_JS = "const assert = require('assert');\nconst { fee, refund } = require('./shop');\n"
MODULE_JS = "import assert from 'node:assert';\nimport { fee, refund } from './shop.mjs';\n"
JAVA_TEST = """import static org.junit.jupiter.api.Assertions.assertEquals;
class ShopTest {
    @org.junit.jupiter.api.Test void fees() { assertEquals(1, Shop.fee(70)); assertEquals(2, Shop.fee(9)); }
    @org.junit.jupiter.api.Test void refunds() { assertEquals(9, Shop.refund(1)); }
}
"""
GO_TEST = """package shop
import "testing"
func TestFees(t *testing.T) { if fee(70) != 1 || fee(9) != 2 { t.Fail() } }
func TestRefunds(t *testing.T) { t.Run("one", func(t *testing.T) { if refund(1) != 9 { t.Fail() } }) }
"""
RUST_TEST = "use shop::*;\n#[test]\nfn fees() { assert_eq!((fee(70), fee(9)), (1, 2)); }\n"
RUST_TEST += "#[test]\nfn refunds() { assert_eq!(refund(1), 9); }\n"


def typed(head, refund):
    return head + BODY + refund + " {\n    return total + OFFSET;\n}\n"


def files_for(runner):
    """The source's path and text, and the other files."""
    exported = JAVASCRIPT + "module.exports = { fee, refund };\n"
    match runner:
        case "node":
            test = f"import {{ it }} from 'node:test';\n{MODULE_JS}{TESTS}"
            package = json.dumps({"scripts": {"test": "node --test"}})
            return (
                "shop.mjs",
                JAVASCRIPT.replace("function", "export function"),
                {"package.json": package, "a.test.mjs": test},
            )
        case "mocha":
            return "shop.js", exported, {"package.json": '{"scripts": {"test": "mocha"}}', "test.js": COMMON_JS + TESTS}
        case "jest":
            package = manifest_of("javascript.toml", "jest", "package.json")
            return "shop.js", exported, {"package.json": package, "a.test.js": COMMON_JS + TESTS}
        case "vitest":
            source = JAVASCRIPT.replace("function", "export function").replace("(total)", "(total: number)")
            test = "import { it } from 'vitest';\n" + MODULE_JS.replace(".mjs", "") + TESTS
            return (
                "shop.ts",
                source,
                {"package.json": manifest_of("javascript.toml", "vitest", "package.json"), "a.test.ts": test},
            )
        case "go":
            source = typed("package shop; func fee(total int) int {", "func refund(total int) int")
            return "shop.go", source, {"go.mod": "module shop\n\ngo 1.21\n", "shop_test.go": GO_TEST}
        case "cargo":
            source = typed("pub fn fee(total: i32) -> i32 {", "pub fn refund(total: i32) -> i32")
            manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
            return "src/lib.rs", source, {"Cargo.toml": manifest, "tests/shop.rs": RUST_TEST}
    source = typed("class Shop { static int fee(int total) {", "static int refund(int total)") + "}\n"
    others = {"pom.xml": manifest_of("java.toml", "maven", "pom.xml"), "src/test/java/ShopTest.java": JAVA_TEST}
    return "src/main/java/Shop.java", source, others


@pytest.mark.parametrize("runner", ["node", "mocha", "jest", "vitest", "go", "cargo", "maven"])
def test_an_unreached_line_a_survivor_and_code_that_only_a_failing_test_reaches(new_project, runner):
    path, source, others = files_for(runner)
    old = source.replace("OFFSET", "1").replace("50", "60").replace("return 0", "return 2")
    project = new_project().commit({path: old, ".gitignore": "node_modules\ntarget\nCargo.lock\n", **others})
    if runner == "mocha":
        shutil.copytree(f"{INSTALLS}/mocha-11/node_modules", project.root / "node_modules", symlinks=True)
    project.write({path: source.replace("OFFSET", "2")})

    verdict = project.pawl("verify", "--prove", "--reruns=0").json
    found = {(finding["rule"], finding["line"]) for finding in verdict["findings"] if finding["severity"] != "note"}
    assert found == {("untested", 2), ("mutant-survived", 3), ("untested", 9), ("missing-evidence", 9)}, verdict
