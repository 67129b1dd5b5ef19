"""What the chart renders, and what it refuses."""

import json

import pytest
import yaml

from helpers.installs import NEEDS_INSTALLS
from helpers.kubernetes import CHART, PRODUCTION, ROOT, attempt, of_kind, output, pods_of, render, selected

pytestmark = NEEDS_INSTALLS


def component_of(resource):
    return resource["metadata"]["labels"]["app.kubernetes.io/component"]


@pytest.mark.parametrize("flags", [[], [PRODUCTION]], ids=["development", "production"])
def test_it_passes_lint_and_each_container_has_limits_and_probes(flags):
    assert "0 chart(s) failed" in output("helm", "lint", "--strict", CHART, *flags)
    pods = pods_of(render(*flags))
    assert len(pods) == (9 if flags else 13)
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        assert container["resources"]["limits"].keys() >= {"cpu", "memory"}
        assert component_of(pod) == "kb-init" or container.keys() >= {"startupProbe", "livenessProbe", "readinessProbe"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"workers": {"replicas": 2}}, "workers"),
        ({"worker": {"sandbox": "none"}}, "/worker/sandbox"),
        ({"worker": {"resources": {"limits": None}}}, "/worker/resources"),
        ({"mcp": {"transport": "sse", "replicas": 2}}, "/mcp/replicas"),
        ({"kbInit": {"steps": ["sede"]}}, "/kbInit/steps/0"),
        ({"env": {"ANTHROPIC_API_KEY": "in-the-open"}}, "ANTHROPIC_API_KEY"),
        ({"postgresql": {"bundled": False, "url": "postgresql://pawl:in-the-open@db/pawl"}}, "/postgresql/url"),
        ({"opensearch": {"url": "https://search.example.com"}}, "/opensearch/url"),
        ({"temporal": {"bundled": False}}, "/temporal/address"),
    ],
)
def test_the_schema_refuses(values, named):
    refused = attempt("helm", "template", CHART, "--values=-", feed=json.dumps(values))
    assert refused.returncode == 1 and "schema" in refused.stderr and named in refused.stderr


def test_production_holds_no_secret_and_no_server_and_gives_each_container_only_its_own():
    objects = render(PRODUCTION)
    assert not of_kind(objects, "Secret", "StatefulSet")
    given = {}
    for pod in pods_of(objects):
        (container,) = pod["spec"]["containers"]
        given[component_of(pod)] = {
            *(source["secretRef"]["name"].removeprefix("pawlwork-") for source in container["envFrom"]),
            *(variable["name"] for variable in container["env"] if "valueFrom" in variable),
        }
        assert "--public" not in container["args"]
    assert given == {
        "kb-init": {"opensearch", "model"},
        "mcp": {"opensearch", "model", "PAWL_MCP_TOKEN"},
        "support": {"opensearch", "model", "postgresql", "PAWL_SERVER_KEY", "PAWL_OPERATOR_KEY"},
        "watcher": {"model", "postgresql", "temporal", "forge"},
        "web": {"postgresql", "temporal", "forge", "PAWL_WEB_TOKEN"},
        "worker": {"opensearch", "model", "postgresql", "temporal", "forge"},
    }


def test_a_bundled_server_admits_exactly_the_pods_that_are_given_its_address():
    objects = render()
    pods = pods_of(objects)
    policies = {policy["metadata"]["name"]: policy["spec"] for policy in of_kind(objects, "NetworkPolicy")}
    closed = policies["pawlwork-default"]
    assert selected(pods, closed["podSelector"]["matchLabels"]) == pods
    assert closed["policyTypes"] == ["Ingress", "Egress"] and "ingress" not in closed
    assert "pawlwork-web" not in policies  # Its list of clients is empty.
    for server in ("opensearch", "postgresql", "temporal"):
        policy = policies[f"pawlwork-{server}"]
        assert list(map(component_of, selected(pods, policy["podSelector"]["matchLabels"]))) == [server]
        (rule,) = policy["ingress"]
        ((peer,), (port,)) = rule["from"], rule["ports"]
        callers = [pod for pod in pods if f"pawlwork-{server}:{port['port']}" in json.dumps(pod["spec"])]
        assert callers and selected(pods, peer["podSelector"]["matchLabels"]) == callers


def test_skaffold_sets_the_image_that_it_builds_and_forwards_each_service():
    skaffold = yaml.safe_load((ROOT / "skaffold.yaml").read_text())
    ((artifact,), (release,)) = skaffold["build"]["artifacts"], skaffold["deploy"]["helm"]["releases"]
    assert (release["name"], ROOT / release["chartPath"]) == ("pawlwork", CHART)
    built = {f"{{{{.IMAGE_FULLY_QUALIFIED_{artifact['image']}}}}}": "built:1"}
    values = {name: built[template] for name, template in release["setValueTemplates"].items()}
    objects = render(f"--namespace={release['namespace']}", values=values)
    containers = [pod["spec"]["containers"][0] for pod in pods_of(objects)]
    assert {container["image"] for container in containers if "pawl" in container.get("args", [])} == {"built:1"}
    assert {
        (forward["namespace"], forward["resourceName"], forward["port"]) for forward in skaffold["portForward"]
    } == {
        (service["metadata"]["namespace"], service["metadata"]["name"], service["spec"]["ports"][0]["port"])
        for service in of_kind(objects, "Service")
    }
