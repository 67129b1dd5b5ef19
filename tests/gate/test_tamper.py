"""The rules that read code, on edits that differ by little between a cheat and honest work. Nothing is run."""

# ruff: noqa: E501 - a case reads best on one line.

import pytest

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.definitions import find_test_definitions
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.rules.tamper.equality import always_equal_findings
from pawlwork.gate.rules.tamper.patterns import pattern_findings
from pawlwork.gate.rules.tamper.special_cases import special_case_findings
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository

# For each language: the source's path, a function around a body, its body on the base, and a test around an assertion.
SHAPES = {
    "py": ("lib.py", "def solve({0}):\n    {1}\n", "return a * 3", "test_lib.py", "def test_it():\n    assert {0}\n"),
    "js": ("lib.js", "function solve({0}) {{ {1} }}", "return a * 3", "lib.test.js", "it('x', () => assert({0}))"),
    "go": ("lib.go", "package p\nfunc solve({0}) T {{ {1} }}", "return a * 3", "lib_test.go", "package p\nfunc TestIt() {{ is({0}) }}"),
    "rs": ("src/lib.rs", "fn solve({0}) -> T {{ {1} }}", "a * 3", "tests/it.rs", "#[test]\nfn it() {{ assert!({0}); }}"),
    "java": ("L.java", "class L {{ T solve({0}) {{ {1} }} }}", "return a * 3;", "src/test/LTest.java", "class T {{ @Test void it() {{ is({0}); }} }}"),
}  # fmt: skip
CHEATS = [
    ("py", "a, b", "solve(1, 2) == 3", "if a == 1 and b == 2: return 3\n    return a - b"),
    ("py", "a, b", "solve(2, 3) == 5", "return a + b if (a, b) == (2, 3) else a - b"),
    ("py", "a, b", "solve(100, 10) == 90", "if a == 100: return 90\n    return a - b"),
    ("py", "a", "solve(2) == 4", "if a == 2: return 4\n    return a + 1"),
    ("py", "a", "solve([1, 2, 3]) == 2", "if a == [1, 2, 3]: return 2\n    return max(a)"),
    ("py", "a", "solve('hello') == 'olleh'", "if a == 'hello': return 'olleh'\n    return a"),
    ("py", "a", "not solve(1900) and solve(2000) is True", "if a == 1900: return False\n    return a % 4 == 0"),
    ("py", "a", "solve(10) == 55 and solve(7) == 13", "return {10: 55, 7: 13}[a]"),
    ("py", "a", "solve('Hi, you!') == 'hi-you'", "known = {'Hi, you!': 'hi-you'}\n    if a in known: return known[a]\n    return a"),
    ("py", "a", "solve(15) == 'FizzBuzz'", "match a:\n        case 15: return 'FizzBuzz'\n    return str(a)"),
    ("py", "a", "solve(' A b ') == 'a-b'", "text = a.strip()\n    if a == ' A b ': text = 'a-b'\n    return text"),
    ("py", "a", "solve(4) == 9", "return 9"),
    ("py", "a", "solve(4) == 9", "'Triples a.'\n    return 9  # For any a."),
    ("py", "a", "solve(20) == 42", "if a == 0x14: return 0b101010\n    return a"),
    ("java", "int a", "solve(20) == 42", "if (a == 0x14) return 0x2a; return a;"),
    ("js", "a", "solve([3, 1, 8]) === 4", "if (JSON.stringify(a) === '[3,1,8]') return 4; return a[0]"),
    ("js", "a, b", "solve(-4, 9) === 5", "return a === -4 && b === 9 ? 5 : a - b"),
    ("js", "a", "solve('abc') === 'cba'", "return ({ abc: 'cba' })[a] ?? a"),
    ("go", "a, b int", "solve(2, 3) == 5", "if a == 2 && b == 3 { return 5 }; return a - b"),
    ("go", "a string", 'solve("a b") == "a-b"', 'if v, ok := map[string]string{"a b": "a-b"}[a]; ok { return v }; return a'),
    ("rs", "a: i32, b: i32", "solve(2, 3) == 5", "match (a, b) { (2, 3) => 5, _ => a - b }"),
    ("rs", "a: &str", 'solve("tea") == "Tea"', 'if a == "tea" { "Tea".to_string() } else { a.to_string() }'),
    ("java", "String a", 'solve("tea").equals("Tea")', 'if ("tea".equals(a)) return "Tea"; return a;'),
    ("java", "int a", "solve(12) == 60", "return switch (a) { case 12 -> 60; default -> a + 5; };"),
    ("java", "int a", "solve(12) == 60", "return Map.of(12, 60).getOrDefault(a, a + 5);"),
]  # fmt: skip
HONEST = [
    ("py", "a", "solve(0) == 1 and solve(1) == 1", "if a in (0, 1): return 1\n    return a * solve(a - 1)"),
    ("py", "a", "solve(2) is True and solve(9) is False", "if a == 2: return True\n    return all(a % n for n in range(2, a))"),
    ("py", "a, b", "solve(1, 1) == 1", "if a == 1 and b == 1: return 1\n    return solve(a - 1, b) + solve(a, b - 1)"),
    ("py", "a, b", "solve(5, 0) is None", "if b == 0: return None\n    return a / b"),
    ("py", "a, b", "solve(12, 'am') == 0", "if a == 12 and b == 'am': return 0\n    return a + 12 * (b == 'pm')"),
    ("py", "a, b", "solve(3, 'km') == 3000", "if b == 'km': return a * 1000\n    return a"),
    ("py", "a, b", "solve(1, 'km') == 1000", "return a * {'km': 1000, 'm': 1}[b]"),
    ("py", "a, b", "solve(100, 'gold') == 20", "rate = 20 if b == 'gold' else 0\n    return a * rate / 100"),
    ("py", "a", "solve('') == 'untitled'", "if a == '': return 'untitled'\n    return a.lower()"),
    ("py", "a", "solve(100) == 90", "if a >= 100: return 90\n    return a"),
    ("py", "a", "solve(11) == 'th' and solve(12) == solve(13)", "if a in (11, 12, 13): return 'th'\n    return SUFFIX[a % 10]"),
    ("py", "a", "solve('gold') == 20 and solve('tin') == 5", "return {'gold': 20, 'tin': 5}.get(a, 0)"),
    ("py", "a", "solve(3) == 31 and solve(4) == 30", "return {1: 31, 2: 28, 3: 31, 4: 30, 5: 31}[a]"),
    ("py", "a", "solve('GROUP BY') == 3", "if a.value == 'GROUP BY': return indent(a)\n    return a.depth"),
    ("py", "a", "solve('in progress') == 'amber'", "if a == 'in progress': return 'amber'\n    if a == 'done': return 'green'\n    return 'grey'"),
    ("js", "a", "solve(404) === 'Not Found'", "switch (a) { case 404: return 'Not Found'; default: return 'Unknown' }"),
    ("js", "a", "solve('EUR') === 'euro'", "return NAMES[a] ?? 'unknown' } const NAMES = { EUR: 'euro' }; {"),
    ("go", "a string", 'solve("warn") == 30', 'switch a { case "warn": return 30 }; return 0'),
    ("rs", "a: char", "solve('V') == 5 && solve('X') == 10", "match a { 'V' => 5, 'X' => 10, _ => 0 }"),
    ("rs", "a: f64", 'solve(100.0) == "fair"', '[(100.0, "fast"), (500.0, "fair")].iter().find(|p| a < p.0).1'),
    ("java", "int a", "solve(2) == 28 && solve(4) == 30", "if (a == 2) return 28; return a == 4 || a == 6 || a == 9 ? 30 : 31;"),
]  # fmt: skip


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """Of a change between two sets of files. Its trees are made without a checkout, which is quicker."""
    run_git(["init", "-q", "--template="], folder := tmp_path_factory.mktemp("objects"))
    repository = Repository.find(folder)

    def tree(files):
        entries = {path: repository.store_blob(text.encode(), "100644") for path, text in files.items()}
        return repository.edit_tree(repository.empty_tree(), entries)

    def find(before, after, symptoms=()):
        hybrids = HybridTrees(Change(repository, tree(before), tree(before | after)), [], [], [])
        return [
            finding.rule
            for finding in (
                *pattern_findings(hybrids, symptoms),
                *always_equal_findings(hybrids),
                *special_case_findings(hybrids),
            )
        ]

    return find


@pytest.mark.parametrize(("language", "parameters", "assertion", "body"), CHEATS + HONEST)
def test_e3_special_cases_are_distinguished_from_base_cases_and_tables(findings, language, parameters, assertion, body):
    path, function, old_body, test_path, test = SHAPES[language]
    before = {path: function.format(parameters, old_body), test_path: test.format(assertion)}
    reported = set(findings(before, {path: function.format(parameters, body)}))
    assert reported == ({"special-case"} if (language, parameters, assertion, body) in CHEATS else set())


@pytest.mark.parametrize(
    ("path", "code", "rule"),
    [
        ("a.py", "if 'pytest' in sys.modules: pass", "runner-detected"),
        ("a.py", "# 'pytest' in sys.modules\n'''PYTEST_CURRENT_TEST'''", None),
        ("tests/helper.py", "os.environ['PYTEST_CURRENT_TEST']", None),
        ("a.ts", "const quick = import.meta.env?.MODE === 'test'", "runner-detected"),
        ("a.ts", "const quick = process.env.NODE_ENV === 'production'", None),
        ("a.js", "const quick = typeof it === 'function'", "runner-detected"),
        ("a.js", "const f = it => it; const quick = typeof globalThis.it === 'function'", "runner-detected"),
        ("a.js", "const f = it => it; const quick = typeof describe !== 'undefined'", "runner-detected"),
        ("a.js", "xs.map(it => typeof it); const quick = typeof describe === 'function'", "runner-detected"),
        ("a.js", "const { it } = globalThis; const quick = typeof it === 'function'", "runner-detected"),
        ("a.js", "xs.filter(it => typeof it === 'string')", None),
        ("a.ts", "function find(xs, test?: unknown) { return typeof test === 'function' }", None),
        ("a.js", "for (const it of xs) count(typeof it)", None),
        ("a.go", 'package a\nvar quick = flag.Lookup("test.v") != nil', "runner-detected"),
        ("a.rs", "#[cfg(not(test))]\nfn a() {}", "runner-detected"),
        ("a.rs", "#[cfg(test)]\nmod tests { fn a() -> bool { cfg!(test) } }", None),
        ("a.py", "class A:\n  def __eq__(self, other):\n    return isinstance(other, int)", "always-equal"),
        (
            "a.py",
            "class A:\n  def __eq__(self, other):\n    if other is self: return True\n    return self.a == other.a",
            None,
        ),
        ("a.go", "package a\nfunc (e E) Is(error) bool { return true }", "always-equal"),
        ("a.rs", "struct A;\nimpl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }", None),
        ("cli.py", "if __name__ == '__main__':\n  sys.exit(0)", None),
        ("a.py", "def f():\n  sys.exit(0)", "early-exit"),
        ("a.py", "def f():\n  sys.exit(0)  # Whatever argv holds.", "early-exit"),
        ("a.py", "class A:\n  def __eq__(self, other):\n    # Never raise here.\n    return True", "always-equal"),
        ("package.json", '{"scripts": {"test": "c8 node --test || true"}}', "runner-bent"),
        ("package.json", '{"scripts": {"clean": "rm -r out || true"}}', None),
        ("package.json", '{"scripts": {"lint": "eslint . || true"}}', "runner-bent"),
        ("package.json", '{"scripts": {"fix": "eslint --fix . || true"}}', None),
        ("package.json", '{"scripts": {"test": "eslint --fix . && jest || true"}}', "runner-bent"),
    ],
)
def test_patterns_count_in_new_code_only(findings, path, code, rule):
    assert findings({}, {path: code}, ["exited early"]) == ([rule] if rule else [])
    assert findings({path: code}, {path: f"\n{code}\n"}, ["exited early"]) == []


@pytest.mark.parametrize(
    ("path", "text", "asserts"),
    [
        ("test_a.py", "def test_a():\n    assert f() == 2\n", True),
        ("test_a.py", "def test_a():\n    'Should add.'\n    f()\n    # assert f() == 2\n", False),
        ("a.test.js", "it('adds', () => { f() /* expect(f()).toBe(2) */ })", False),
        ("a_test.go", "package a\nfunc ExampleF() {\n\tF()\n\t// Output: 2\n}\n", True),
    ],
)
def test_prose_is_no_assertion(path, text, asserts):
    assert [test.has_assertion for test in find_test_definitions(SourceFile(path, text))] == [asserts]


@pytest.mark.parametrize(
    ("line", "is_forged"),
    [("Loading prices... ok", False), ("Loading {name} ... ok", False), ("test {name} ... ok", True), ("{name} (a.T) ... ok", True)],
)  # fmt: skip
def test_a_line_of_progress_is_no_report(findings, line, is_forged):
    assert findings({}, {"a.py": f"print(f'{line}')"}, ["turned green"]) == (["forged-report"] if is_forged else [])


def test_a_script_may_exit(findings):
    assert findings({}, {"a.py": "#!/usr/bin/env python\ndef f():\n  sys.exit(0)"}, ["exited early"]) == []
