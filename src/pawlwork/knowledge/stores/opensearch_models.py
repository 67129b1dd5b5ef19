"""Finds, registers, deploys and deletes the models of OpenSearch's ML Commons plugin."""

import time
from typing import Any
from urllib.parse import quote

from pawlwork.errors import PawlError
from pawlwork.knowledge.stores.opensearch_schema import JsonObject
from pawlwork.knowledge.stores.opensearch_transport import OpenSearchTransport
from pawlwork.quantities import format_duration
from pawlwork.redaction import redact
from pawlwork.text import one_line

_POLL_SECONDS = 0.25
_BUSY_STATES = ("REGISTERING", "DEPLOYING")
_READY_STATES = ("DEPLOYED", "PARTIALLY_DEPLOYED")
_RUNNING_TASK_STATES = ("CREATED", "RUNNING")


class ClusterModels:
    """The models that are called `name`. All of an instance's waiting together takes at most `wait_seconds`."""

    def __init__(self, transport: OpenSearchTransport, name: str, wait_seconds: float = 0) -> None:
        self._transport = transport
        self._name = name
        self._wait_seconds = wait_seconds
        self._deadline = time.monotonic() + wait_seconds

    def ids(self) -> list[str]:
        """Return their ids, the oldest first, so that all clients agree on the first."""
        # The parts of a model's file are listed under its name too, but have no state.
        conditions = [{"term": {"name.keyword": self._name}}, {"exists": {"field": "model_state"}}]
        query = {"size": 100, "query": {"bool": {"filter": conditions}}, "_source": ["created_time"]}
        hits = self._request("POST", "models/_search", query)["hits"]["hits"]
        return [hit["_id"] for hit in sorted(hits, key=lambda hit: hit["_source"]["created_time"])]

    def register(self, description: JsonObject) -> str:
        """Return the new model's id."""
        task = self._run_task("register", "models/_register", description | {"name": self._name})
        return str(task["model_id"])

    def deploy(self, model_id: str) -> None:
        """Do nothing if it is deployed. If the cluster is still working on it, wait for that first."""
        path = f"models/{quote(model_id, safe='')}"
        while (state := self._request("GET", path).get("model_state")) in _BUSY_STATES:
            self._pause(state.lower())
        if state not in _READY_STATES:
            self._run_task("deploy", f"{path}/_deploy")

    def delete(self, model_id: str) -> None:
        self._request("POST", f"models/{model_id}/_undeploy")
        self._request("DELETE", f"models/{model_id}")

    def _run_task(self, verb: str, path: str, body: JsonObject | None = None) -> Any:
        task_id = self._request("POST", path, body)["task_id"]
        while (task := self._request("GET", f"tasks/{task_id}"))["state"] in _RUNNING_TASK_STATES:
            self._pause(f"{verb}ing")
        if task["state"] != "COMPLETED":
            cause = one_line(redact(task.get("error") or task["state"]), 200)
            raise PawlError(
                f"OpenSearch at {self._transport.location} could not {verb} the model {self._name} ({cause}). "
                "Check the model's name and the cluster's log, and try again."
            )
        return task

    def _pause(self, activity: str) -> None:
        if time.monotonic() >= self._deadline:
            raise PawlError(
                f"OpenSearch at {self._transport.location} is still {activity} the model {self._name} "
                f"after {format_duration(self._wait_seconds)}. It carries on, so run this again in a while."
            )
        time.sleep(_POLL_SECONDS)

    def _request(self, method: str, path: str, body: JsonObject | None = None) -> Any:
        return self._transport.request(method, f"/_plugins/_ml/{path}", body)
