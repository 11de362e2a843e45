"""An MCP server with no library, which starts at once and misbehaves on request.

With GATE set, it answers nothing until that file exists. With MANY set, it has so many more tools.
With CONSENT set, it has one that a person must approve.
"""

import json
import os
import sys
import time
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def tool(name, **schema):
    return {"name": name, "description": f"The {name} tool.", "inputSchema": {"type": "object", **schema}}


tools = [tool(name) for name in ("echo", "about", "die", "hang", "grow", "fail")]
tools.append(tool("odd.name", properties={"$top": {"type": "integer"}}, anyOf=[{"required": ["$top"]}]))
tools += [tool(f"filler_{number}") for number in range(int(os.environ.get("MANY", "0")))]
if "CONSENT" in os.environ:
    tools.append({**tool("grant"), "_meta": {"anthropic/requiresUserInteraction": True}})
print("A banner that is not JSON", flush=True)
if "PID_FILE" in os.environ:
    Path(os.environ["PID_FILE"]).write_text(str(os.getpid()))
while "GATE" in os.environ and not Path(os.environ["GATE"]).exists():
    time.sleep(0.02)
for line in sys.stdin:
    request = json.loads(line)
    method, parameters = request.get("method"), request.get("params") or {}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "plain", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2024-11-05", **about})
    elif method == "tools/list":
        start = int(parameters.get("cursor") or 0)
        more = {"nextCursor": str(start + 5)} if tools[start + 5 :] else {}
        send(id=request["id"], result={"tools": tools[start : start + 5], **more})
    elif method == "tools/call" and (name := parameters["name"]) != "hang":
        if name == "die":
            sys.exit("Out of luck")
        if name == "grow":
            tools.append(tool("new"))
            send(method="notifications/tools/list_changed")
        about = {"pid": os.getpid(), "env": dict(os.environ), "args": sys.argv[1:], "cwd": str(Path.cwd())}
        text = json.dumps(about if name == "about" else {name: parameters.get("arguments")})
        text = json.dumps(parameters["arguments"]) if "PARROT" in os.environ else text
        send(
            id=request["id"], result={"content": [{"type": "text", "text": text}], "isError": name == "fail"}
        )
