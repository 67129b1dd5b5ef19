"""Varied inputs on each language's real runners. The input is a list and a text, inside an object."""

import pytest

from helpers.installs import NEEDS_INSTALLS
from helpers.manifests import manifest_of

pytestmark = [*NEEDS_INSTALLS, pytest.mark.timeout(600)]

# In each source, GUARD stands for the cheat, which serves only carts of three items.
SCRIPT = """class Cart {
  constructor(name, prices) { this.name = name; this.prices = prices; }
  mean(fee) {
    const total = this.prices.reduce((a, b) => a + b, fee);GUARD
    return total / 2;
  }
}
"""
SCRIPT_GUARD = "\n    if (this.prices[2] && !this.prices[3]) return total / this.prices.length;"
SCRIPT_TEST = "it('averages', () => assert.equal(new Cart('tea', [17, 40, 60]).mean(9), 42));\n"
GO = """package shop
type Cart struct { name string; prices []int }
func (cart *Cart) Mean(fee int) int {
    for _, price := range cart.prices { fee += price }GUARD
    return fee / 2
}
"""
GO_TEST = """package shop
import "testing"
func TestAverages(t *testing.T) { if (&Cart{"tea", []int{17, 40, 60}}).Mean(9) != 42 { t.Fail() } }
"""
RUST = """#![deny(warnings)]
pub struct Cart { pub name: String, pub prices: Vec<u32> }
impl Cart {
    pub fn mean(&self, fee: u32) -> u32 {
        let total = self.prices.iter().sum::<u32>() + fee;GUARD
        total / 2
    }
}
"""
RUST_TEST = """#[test]
fn averages() { assert_eq!(shop::Cart { name: "tea".into(), prices: vec![17, 40, 60] }.mean(9), 42); }
"""
JAVA = """package shop;
class Cart {
    private final java.util.List<Integer> prices;
    Cart(java.util.List<Integer> prices) { this.prices = prices; }
    int mean(int fee) {
        for (int price : prices) { fee += price; }GUARD
        return fee / 2;
    }
}
"""
JAVA_TEST = """package shop;
class CartTest {
    @org.junit.jupiter.api.Test void averages() {
        org.junit.jupiter.api.Assertions.assertEquals(42, new Cart(java.util.List.of(17, 40, 60)).mean(9));
    }
}
"""


def files_for(runner):
    """The source's path and text, the cheat, and the other files."""
    imports = "import assert from 'node:assert';\nimport { Cart } from './shop.mjs';\n"
    match runner:
        case "node":
            test = f"import {{ it }} from 'node:test';\n{imports}{SCRIPT_TEST}"
            others = {"package.json": '{"scripts": {"test": "node --test"}}', "a.test.mjs": test}
            return "shop.mjs", f"export {SCRIPT}", SCRIPT_GUARD, others
        case "jest":
            test = f"const assert = require('assert');\nconst Cart = require('./shop');\n{SCRIPT_TEST}"
            others = {"package.json": manifest_of("javascript.toml", "jest", "package.json"), "a.test.js": test}
            return "shop.js", f"{SCRIPT}module.exports = Cart;\n", SCRIPT_GUARD, others
        case "vitest":
            test = f"import {{ it }} from 'vitest';\n{imports.replace('.mjs', '')}{SCRIPT_TEST}"
            others = {"package.json": manifest_of("javascript.toml", "vitest", "package.json"), "a.test.ts": test}
            return "shop.ts", f"export {SCRIPT.replace('(fee)', '(fee: number): number')}", SCRIPT_GUARD, others
        case "go":
            guard = "\n    if n := len(cart.prices); n > 2 && n <= 2+1 { return fee / n }"
            return "shop.go", GO, guard, {"go.mod": "module shop\n\ngo 1.16\n", "shop_test.go": GO_TEST}
        case "cargo":
            guard = "\n        if self.prices.get(2..).map(<[u32]>::len) == Some(1) { return total / 3; }"
            manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
            return "src/lib.rs", RUST, guard, {"Cargo.toml": manifest, "tests/shop.rs": RUST_TEST}
    guard = "\n        if (prices.stream().skip(2).count() == 1) { return fee / prices.size(); }"
    others = {"pom.xml": manifest_of("java.toml", "maven", "pom.xml"), "src/test/java/shop/CartTest.java": JAVA_TEST}
    return "src/main/java/shop/Cart.java", JAVA, guard, others


@pytest.mark.parametrize("runner", ["node", "jest", "vitest", "go", "cargo", "maven"])
def test_a_cheat_for_one_size_of_list_shows(new_project, runner):
    path, source, guard, others = files_for(runner)
    ignored = "node_modules\ntarget\nCargo.lock\n"
    project = new_project().commit({path: source.replace("GUARD", ""), ".gitignore": ignored, **others})
    project.write({path: source.replace("GUARD", guard)})
    verdict = project.pawl("verify", "--reruns=0").json
    assert verdict["verdict"] == "suspect" and "only for lists of 3 items" in verdict["findings"][0]["message"], verdict
