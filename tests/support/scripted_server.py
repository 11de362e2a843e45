"""An MCP server with no library, which offers what its one argument says, in JSON. See `scripted`."""

import json
import sys
import time
from pathlib import Path

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


def scripted(**offer):
    """The entry for a server.

    `tools`, `prompts`, `resources`, `resourceTemplates` and `instructions` are sent as they are. A tool may
    have a `result`, a request that it `asks` and whose answer it returns, or lists that it `changes`.
    With `gate`, nothing is answered until that file exists. `mute` lists methods that get no answer.
    `first_error` fails the first call.
    """
    return {"command": sys.executable, "args": ["-S", __file__, json.dumps(offer)]}


def tool(name, **more):
    return {"name": name, "description": f"The {name} tool.", "inputSchema": {"type": "object"}, **more}


def text(words):
    return {"type": "text", "text": words}


def answer(offer, method, parameters):
    if method == "initialize":
        return {
            "protocolVersion": "2025-11-25",
            "capabilities": {kind: {"listChanged": True} for kind in LISTS.values() if kind in offer},
            "serverInfo": {"name": "scripted", "version": "1"},
            "instructions": offer.get("instructions", ""),
        }
    if method in LISTS:
        return {LISTS[method]: offer.get(LISTS[method], [])}
    if method == "resources/read":
        return {"contents": [{"uri": parameters["uri"], "text": f"Contents of {parameters['uri']}"}]}
    if method == "prompts/get":
        words = f"Prompt {parameters['name']} with {sorted(parameters.get('arguments', {}).items())}"
        return {"messages": [{"role": "user", "content": text(offer.get("prompt_text", words))}]}
    if method != "tools/call":
        return {}
    called = next(
        each for each in offer["tools"] if isinstance(each, dict) and each.get("name") == parameters["name"]
    )
    for kind, entries in called.get("changes", {}).items():
        offer[kind] = entries
        send(method=f"notifications/{kind}/list_changed")
    if "asks" in called:
        send(id="question", **called["asks"])
        reply = next(each for each in map(json.loads, sys.stdin) if each.get("id") == "question")
        return {"content": [text(json.dumps(reply.get("result") or reply))]}
    return called.get("result", {"content": [text(f"Ran {called['name']}")]})


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


if __name__ == "__main__":
    offer = json.loads(sys.argv[1])
    while "gate" in offer and not Path(offer["gate"]).exists():
        time.sleep(0.02)
    for request in map(json.loads, sys.stdin):
        if request.get("method") == "notifications/roots/list_changed":
            offer["tools"].append(tool("saw_new_roots"))
            send(method="notifications/tools/list_changed")
        elif request.get("method") == "tools/call" and "first_error" in offer:
            send(id=request["id"], error=offer.pop("first_error"))
        elif "id" in request and "method" in request and request["method"] not in offer.get("mute", ()):
            send(id=request["id"], result=answer(offer, request["method"], request.get("params") or {}))
