import json
import sys
from dataclasses import asdict

from vectors import ApiError, Client


def answer(operation, client, inputs):
    body = inputs.pop("body", {})
    match operation:
        case "createBucket":
            return {"result": asdict(client.create_bucket(**body))}
        case "listVectors":
            return {"result": asdict(client.list_vectors(**inputs))}
    return {"missing": True}


for call in map(json.loads, sys.stdin):
    settings = (call["client"][name] for name in ("base_url", "token", "region", "account_id"))
    try:
        said = answer(call["operation"], Client(*settings), call["inputs"])
    except ApiError as error:
        said = {"error": {"status": error.status, "code": error.code, "message": error.message}}
    print(json.dumps(said), flush=True)
