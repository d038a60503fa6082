"""An MCP server over stdio that uses no SDK, so that it can say what none would let through.

Its listing is its argument. Each tool returns the `result` that it is given.
"""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "by hand", "version": "1"}}
        answer = {"result": {"protocolVersion": "2025-06-18", **about}}
    elif request["method"] == "tools/list":
        answer = {"result": {"tools": json.loads(sys.argv[1])}}
    elif request["method"] == "tools/call":
        answer = {"result": request["params"]["arguments"]["result"]}
    else:
        answer = {"error": {"code": -32601, "message": "no such method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
