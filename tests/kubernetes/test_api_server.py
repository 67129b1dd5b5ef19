"""The chart against a real kube-apiserver."""

import json
from contextlib import closing

import pytest

from helpers.installs import NEEDS_INSTALLS
from helpers.kubernetes import CHART, PRODUCTION, ApiServer, of_kind, pods_of, render

pytestmark = [*NEEDS_INSTALLS, pytest.mark.xdist_group("kube-apiserver")]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder := tmp_path_factory.mktemp("cluster")))
        with closing(ApiServer(folder)) as server:
            for level in ("restricted", "privileged"):
                server.add_namespace(level, level)
            yield server


def with_pods(objects):
    """A namespace's policy is enforced on pods alone, and not on what would make them."""
    return objects + pods_of(objects)


@pytest.mark.parametrize("flags", [[], [PRODUCTION]], ids=["development", "production"])
def test_the_restricted_policy_accepts_every_object_and_pod(cluster, flags):
    assert cluster.complaints(with_pods(render("--namespace=restricted", *flags))) == ""


def test_bubblewrap_needs_a_privileged_namespace_for_the_workers_alone(cluster):
    flags = [PRODUCTION, "--set=worker.sandbox=bubblewrap"]
    assert cluster.complaints(with_pods(render("--namespace=privileged", *flags))) == ""
    (refusal,) = cluster.complaints(pods_of(render("--namespace=restricted", *flags))).splitlines()
    assert 'pods "pawlwork-worker" is forbidden' in refusal
    assert all(word in refusal for word in ("seccompProfile", "procMount", "AppArmor"))


def test_what_the_schema_leaves_open_is_checked_by_the_server(cluster):
    objects = render("--namespace=restricted", values={"networkPolicy": {"egress": [{"too": []}]}})
    assert "too: field not declared" in cluster.complaints(of_kind(objects, "NetworkPolicy"))


def test_secrets_outlast_an_upgrade_and_jobs_can_be_made_again(cluster):
    def install(*flags):
        cluster.output("helm", "upgrade", "--install", "pawlwork", CHART, "--namespace=pawlwork", *flags)

    def stored(kind):
        selector = "--selector=app.kubernetes.io/instance=pawlwork"
        listing = cluster.output("kubectl", "get", kind, selector, "--namespace=pawlwork", "--output=json")
        return json.loads(listing)["items"]

    def jobs():
        return {job["metadata"]["uid"] for job in stored("jobs")}

    install("--create-namespace")
    (secret,), first = stored("secrets"), jobs()
    assert len(set(secret["data"].values())) == len(first) == 5
    password = cluster.output("just", "secret", "PGPASSWORD")
    assert len(password.strip()) == 32

    cluster.output("just", "reinit")
    assert len(second := jobs()) == 5 and not second & first

    install("--set=image=pawlwork:newer")
    assert len(third := jobs()) == 5 and not third & second
    assert stored("secrets")[0]["data"] == secret["data"]

    cluster.output("helm", "uninstall", "pawlwork", "--namespace=pawlwork")
    assert not jobs() and cluster.output("just", "secret", "PGPASSWORD") == password
