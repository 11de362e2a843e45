"""An MCP server whose tool `approve` answers with the next line of ANSWERS, and logs its input to ASKED."""

import json
import os
import sys
from pathlib import Path

answers = iter(os.environ["ANSWERS"].splitlines())
for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "gate", "version": "1"}}
            answer = {"result": {"protocolVersion": "2024-11-05", **about}}
        case "tools/list":
            answer = {"result": {"tools": [{"name": "approve", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            with Path(os.environ["ASKED"]).open("a") as asked:
                print(json.dumps(request["params"]["arguments"]), file=asked)
            answer = {"result": {"content": [{"type": "text", "text": next(answers)}]}}
        case _:
            answer = {"error": {"code": -32601, "message": "No such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
