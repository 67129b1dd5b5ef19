from dataclasses import dataclass, field

from vectors.transport import escape, send


@dataclass
class Bucket:
    name: str
    dimension: int
    metric: str | None = None


@dataclass
class Listing:
    keys: list[str]
    truncated: bool


@dataclass
class Client:
    base_url: str
    token: str = field(repr=False)
    region: str
    account_id: str

    def create_bucket(self, name: str, dimension: int, *, metric: str | None = None) -> Bucket:
        body = {"name": name, "dimension": dimension}
        if metric is not None:
            body["metric"] = metric
        return Bucket(**self._send("POST", "/buckets", body))

    def list_vectors(self, bucket: str, *, prefix: str | None = None, limit: int = 100) -> Listing:
        target = f"/buckets/{escape(bucket)}/vectors?limit={limit}"
        if prefix is not None:
            target += f"&prefix={escape(prefix)}"
        return Listing(**self._send("GET", target))

    def _send(self, method: str, target: str, body: dict | None = None) -> dict:
        return send(method, self.base_url + target, self.token, body)
