"""An MCP server with one tool that writes, in the standard library alone, so that it starts in any sandbox."""

import json
import sys

TOOL = {"name": "publish_note", "description": "Publishes a note.", "inputSchema": {"type": "object"}}

for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [TOOL]}
    if request.get("method") == "initialize":
        version = request["params"]["protocolVersion"]
        result = {
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "n", "version": "1"},
        }
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
