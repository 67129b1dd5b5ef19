import json
import sys

from silences import ApiError, Client

OPERATIONS = {
    "getSilences": lambda client, inputs: client.get_silences(inputs.get("filter", ())),
    "postSilences": lambda client, inputs: {"silenceID": client.post_silences(inputs["body"])},
    "getSilence": lambda client, inputs: client.get_silence(inputs["silenceID"]),
    "deleteSilence": lambda client, inputs: client.delete_silence(inputs["silenceID"]),
}

for call in map(json.loads, sys.stdin):
    operation, client = OPERATIONS.get(call["operation"]), Client(call["client"]["base_url"])
    try:
        said = {"result": operation(client, call["inputs"])} if operation else {"missing": True}
    except ApiError as error:
        said = {"error": {"status": error.status, "message": str(error)}}
    print(json.dumps(said), flush=True)
