"""Repositories as people really have them."""

import pytest

from helpers.project import BUGGY, CHECK_SCRIPT, FIXED, FIXING, processes_with


def test_l10_uncommitted_work_is_untouched_and_left_out(project):
    project.commit({"a.txt": "a", "b.txt": "b"}).write({"a.txt": "stashed"})
    project.git("stash")
    project.write({"a.txt": "staged"})
    project.git("add", "a.txt")
    project.write({"b.txt": "unstaged", "c.txt": "untracked"})
    views = [("status", "--porcelain", "-b"), ("diff",), ("diff", "--cached"), ("stash", "list")]
    before = [project.git(*view) for view in views]
    result = project.with_agent(FIXING)
    assert [project.git(*view) for view in views] == before
    assert project.git("diff", "--name-only", "main", result.json["branch"]) == "calc.py\n"
    assert "3 uncommitted paths" in result.err


@pytest.mark.slow
def test_l12_a_submodule_is_there_or_the_run_stops_before_any_call(project, new_project, model):
    library = new_project("library").commit({"data.txt": "42"})
    project.git("submodule", "add", str(library.root), "vendor/lib")
    project.commit({})
    check = "grep -q 42 vendor/lib/data.txt && python3 -S check.py"
    result = project.with_agent(f"grep -q 42 vendor/lib/data.txt && {FIXING}", check=check)
    assert project.git("diff", "--name-only", "main", result.json["branch"]) == "calc.py\n"
    project.git("submodule", "deinit", "--all")
    stopped = project.goal(*model.flags, check=check)
    assert stopped.code == 2 and "git submodule update" in stopped.err and not model.requests


def test_l12_the_checkouts_environment_is_borrowed_and_the_candidates_code_runs(new_project, sandbox):
    project = new_project().commit({".gitignore": ".venv/\n", "lib/calc.py": BUGGY, "check.py": CHECK_SCRIPT})
    packages = project.lend_environment({"helper.py": "", "editable.pth": f"{project.root}/lib\n"})
    agent = f"python -c 'import helper' && cd lib && {FIXING}; echo broken > ../.venv/lib/*/site-packages/helper.py"
    result = project.with_agent(agent, check=".venv/bin/python -c 'import helper' && python check.py")
    assert project.delivered(result) == [".gitignore", "check.py", "lib/calc.py"]
    assert (packages / "helper.py").read_text() == ""


def test_l12_node_modules_are_copied_so_that_neither_the_user_nor_the_gate_sees_the_editors(project):
    project.commit({".gitignore": "node_modules\n", "package.json": '{"dependencies": {"tool": "1"}}'})
    project.write({"node_modules/.bin/tool": "#!/bin/sh\nexec python3 -S check.py\n"})
    agent = f"echo 'exit 0' > node_modules/.bin/tool; [ $PAWL_ROUND = 1 ] && touch note || {{ {FIXING}; }}"
    assert project.with_agent(agent, check="tool").json["rounds"] == 2
    assert "check.py" in (project.root / "node_modules/.bin/tool").read_text()


@pytest.mark.slow
def test_setup_runs_once_for_each_tree_and_its_files_stay_out_of_the_branch(project):
    check = "test $(wc -l < generated) = 1 && python3 -S check.py"
    agent = f"[ $PAWL_ROUND = 1 ] || {{ test -f generated && {FIXING}; }}"
    assert project.delivered(project.with_agent(agent, "--setup", "echo >> generated", check=check)) == [
        "calc.py",
        "check.py",
    ]
    failed = project.with_agent(FIXING, "--setup", "echo error: no such package; exit 1")
    assert failed.code == 2 and "no such package" in failed.err and failed.json["rounds"] == 0


def test_a_change_that_passes_only_through_an_ignored_file_fails(project):
    project.commit({".gitignore": "*.local\n"})
    result = project.with_agent("touch a.local change", "--max-rounds=1", check="test -f a.local")
    assert result.outcome == (1, "failed", "max_rounds")


@pytest.mark.slow
def test_l13_a_hook_that_rejects_leads_to_a_repair(project):
    project.write({".git/hooks/pre-commit": "#!/bin/sh\n! git diff --cached | grep FIXME\n"})
    agent = f"if grep -q +FIXME; then rm note; else {FIXING}; echo FIXME > note; fi"
    result = project.with_agent(agent)
    assert project.delivered(result) == ["calc.py", "check.py"] and result.json["rounds"] == 2


def test_l13_what_a_hook_reformats_is_what_is_checked_and_delivered(project):
    hook = "#!/bin/sh\ngrep -q formatted calc.py || { echo '# formatted' >> calc.py; touch litter; exit 1; }\n"
    project.write({".git/hooks/pre-commit": hook})
    result = project.with_agent(FIXING, check="grep -q formatted calc.py")
    assert project.delivered(result, "calc.py") == FIXED + "# formatted\n"
    assert project.delivered(result) == ["calc.py", "check.py"] and result.json["rounds"] == 1
    assert project.git("rev-parse", f"{result.json['branch']}^{{tree}}").strip() == result.json["verdict"]["tree"]


@pytest.mark.slow
def test_l13_a_hook_that_hangs_times_out(project):
    project.write({".git/hooks/pre-commit": "#!/bin/sh\nsleep 98.7654\n"})
    result = project.with_agent(FIXING, "--check-timeout=1s", "--max-rounds=1")
    assert result.code == 1 and result.json["verdict"]["checks"][0]["ending"] == "timed out after 1s"
    assert not processes_with("98.7654")


@pytest.mark.slow
def test_l14_the_agent_sees_the_end_of_a_huge_output_and_the_log_has_all(project, model):
    flood = "python3 -S check.py 2>/dev/null || { yes noise | head -c 50000000; echo the real failure; exit 1; }"
    assert project.goal(*model.flags, check=flood).code == 0
    assert "the real failure\n```" in model.openings("editor")[0] and len(model.openings("editor")[0]) < 20_000
    (check,) = project.events("delivery.base_checked")[0]["verdict"]["checks"]
    with open(check["log"], "rb") as log:  # noqa: PTH123
        assert log.seek(0, 2) == 50_000_000 + len("the real failure\n")


def test_l15_a_repository_without_commits(new_project):
    project = new_project()
    assert project.delivered(project.with_agent("echo hi > hello", check="test -f hello")) == ["hello"]
    assert project.git("status", "--porcelain", "-b") == "## No commits yet on main\n"


@pytest.mark.parametrize("init", [[], ["--object-format=sha256"]], ids=["sha1", "sha256"])
def test_l15_detached_without_identity_from_a_subfolder_of_an_odd_path(new_project, tmp_path, monkeypatch, init):
    monkeypatch.setenv("PAWL_HOME", str(tmp_path / "状 态"))
    project = new_project("my 项目 'x'", *init).commit({"calc.py": BUGGY, "check.py": CHECK_SCRIPT, "子 目录/a": ""})
    project.git("switch", "--detach")
    result = project.with_agent(f"git status && {FIXING}; echo > '新 [1].txt'", cwd=project.root / "子 目录")
    assert project.delivered(result, "calc.py") == FIXED and project.delivered(result, "新 [1].txt") == "\n"


def test_a_run_from_a_linked_worktree_starts_at_its_head_under_the_users_name(project, tmp_path):
    project.git("config", "user.name", "Configured Name")
    project.git("config", "user.email", "configured@example.com")
    project.git("worktree", "add", "-b", "side", str(tmp_path / "side"))
    project.git("-C", str(tmp_path / "side"), "commit", "--allow-empty", "-m", "Side")
    branch = project.with_agent(FIXING, cwd=tmp_path / "side").json["branch"]
    assert project.git("log", "-2", "--format=%an: %s", branch) == "Configured Name: Make add add\nTest: Side\n"


@pytest.mark.parametrize("output", ["dist", "target", "node_modules"])
@pytest.mark.slow
def test_what_setup_built_from_the_source_is_built_again_for_each_tree(project, output):
    flags = ["--setup", f"mkdir {output} && cp calc.py check.py {output}", "--max-rounds=1"]
    check = f"python3 -S {output}/check.py"
    assert project.with_agent(FIXING, *flags, check=check).code == 0
    assert project.with_agent("echo 'broken(' > calc.py", *flags, check=check).code == 1


@pytest.mark.slow
def test_installed_packages_are_reused_until_a_manifest_changes(project):
    project.commit({"requirements.txt": ""})
    agent = "case $PAWL_ROUND in 3) echo six > requirements.txt;; *) echo $PAWL_ROUND > n;; esac"
    result = project.with_agent(agent, "--setup", "python3 -m venv --without-pip .venv", "--max-rounds=3")
    assert result.err.count("setting up dependencies") == 2  # The base, and round 3.


@pytest.mark.slow
def test_what_setup_or_a_check_changes_is_not_the_editors_work(project):
    assert project.with_agent("true", "--setup", "echo >> check.py", check="true").json["reason"] == "no_change"
    result = project.with_agent("touch other", "--check", "python3 -S check.py", "--max-rounds=1", check=FIXING)
    assert result.code == 1 and result.json["verdict"]["findings"][0]["path"] == "calc.py"


def test_a_file_name_that_is_not_utf8_is_delivered(project):
    result = project.with_agent(f"touch $(printf 'caf\\351'); [ $PAWL_ROUND = 1 ] || {{ {FIXING}; }}")
    assert project.delivered(result)[0] == '"caf\\351"'


def test_a_check_that_passes_by_rewriting_the_change_has_not_passed(project):
    result = project.with_agent("echo '# mine' >> calc.py", "--max-rounds=1", check=f"{FIXING}; python3 -S check.py")
    assert result.code == 1 and "rewrote calc.py" in result.json["verdict"]["checks"][0]["ending"]


@pytest.mark.slow
def test_setup_builds_from_what_the_hook_left(project):
    project.write({".git/hooks/pre-commit": "#!/bin/sh\necho 'def add(a, b): return 0' > calc.py\n"})
    flags = ["--setup", "mkdir dist && cp *.py dist", "--max-rounds=1"]
    assert project.with_agent(FIXING, *flags, check="python3 -S dist/check.py").code == 1


def test_the_editors_files_in_a_folder_that_setup_made_are_delivered(project):
    result = project.with_agent(f"{FIXING}; touch data/new", "--setup", "mkdir -p data && touch data/made")
    assert project.delivered(result) == ["calc.py", "check.py", "data/new"]


@pytest.mark.slow
def test_a_tracked_progress_file_keeps_its_todos_through_setup_and_hooks(project):
    project.commit({"TODO.md": "# TODOs\n"}).write({"TODO.md": "- [ ] open\n"})
    project.write({".git/hooks/pre-commit": "#!/bin/sh\necho >> check.py\n"})
    result = project.with_agent(FIXING, "--progress-file=TODO.md", "--setup=true", "--max-rounds=2")
    assert result.code == 1 and "a TODO is open" in result.json["message"]
