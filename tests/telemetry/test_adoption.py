import pytest

from pawlwork.telemetry.adoption.measurement import Adoption, Delivery, measure_adoption
from pawlwork.workspace.git.command import Git

from helpers.project import Project


@pytest.fixture
def repository(tmp_path):
    return Project(tmp_path / "project", None, None, ()).commit({"a.txt": "start\n", "b.txt": "start\n"})


def deliver(repository, files, start="main"):
    """A change on top of `start` that is on no branch."""
    repository.git("checkout", "-q", "--detach", start)
    repository.commit(files)
    delivery = Delivery(*repository.git("rev-parse", "HEAD^", "HEAD^{tree}").split())
    repository.git("checkout", "-q", "main")
    return delivery


def measure(repository, *deliveries):
    adoptions = measure_adoption(str(repository.root), deliveries)
    return [adoptions.get(delivery) for delivery in deliveries]


def test_each_delivery_is_held_against_the_commits_after_its_own_base(repository):
    merged = deliver(repository, {"a.txt": "start\none\n", "odd\n name.txt": "two"})
    ignored = deliver(repository, {"b.txt": "start\nthree\n", "picture": b"\0\1"})
    repository.commit({"a.txt": "start\none\n", "odd\n name.txt": "two"})
    repository.commit({"a.txt": "start\n"})
    again = deliver(repository, {"a.txt": "start\none\nfour\n"})
    repository.commit({"a.txt": "start\nfour\n"})
    assert measure(repository, merged, ignored, again) == [Adoption(2, 2), Adoption(1, 0), Adoption(2, 1)]


def test_a_base_on_another_branch_counts_from_where_that_left_the_default_branch(repository):
    first = deliver(repository, {"b.txt": "start\nzero\n"})
    repository.commit({"a.txt": "start\none\ntwo\n"})
    repository.commit({"a.txt": "start\n"})
    repository.git("checkout", "-qb", "feature")
    repository.commit({"c.txt": "feature\n"})
    delivery = deliver(repository, {"a.txt": "start\none\ntwo\n"}, "feature")
    repository.commit({"a.txt": "start\none\n"})
    assert measure(repository, first, delivery) == [Adoption(1, 0), Adoption(2, 1)]


def test_a_delivery_whose_objects_are_gone_does_not_take_the_others_with_it(repository):
    without_blob = deliver(repository, {"a.txt": "lost\n"})
    without_folder = deliver(repository, {"folder/c.txt": "lost too\n"})
    whole = deliver(repository, {"b.txt": "kept\n"})
    repository.commit({"b.txt": "kept\n"})
    for name in repository.git("rev-parse", f"{without_blob.tree}:a.txt", f"{without_folder.tree}:folder").split():
        (repository.root / ".git/objects" / name[:2] / name[2:]).unlink()
    without_tree = Delivery(whole.base, "1" * 40)
    assert measure(repository, without_blob, without_folder, without_tree, whole) == [None, None, None, Adoption(1, 1)]


def test_fault_g2_more_deliveries_start_no_more_git_processes(repository, monkeypatch):
    deliveries = []
    for number in range(4):
        deliveries.append(deliver(repository, {"a.txt": f"line {number}\nlost {number}\n"}))
        repository.commit({"a.txt": f"line {number}\n"})
    objects = repository.git("count-objects")
    commands = []
    run = Git.run
    monkeypatch.setattr(Git, "run", lambda *args, **options: commands.append(args) or run(*args, **options))

    measure(repository, *deliveries[-1:])
    for_one = len(commands)
    assert measure(repository, *deliveries) == [Adoption(2, 1)] * 4
    assert len(commands) == 2 * for_one
    assert repository.git("count-objects") == objects
