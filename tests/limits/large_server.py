"""An MCP server with too many entries, too long a description, and too large a result."""

import base64
import io
import json
import sys

from PIL import Image

picture = io.BytesIO()
Image.new("RGB", (8, 8)).save(picture, "PNG")
image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(picture.getvalue()).decode()}
tools = [{"name": f"tool{n}", "inputSchema": {"type": "object"}} for n in range(2500)]
tools[0]["description"] = "q" * 100_000
RESULTS = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
        "serverInfo": {"name": "large", "version": "1"},
    },
    "tools/list": {"tools": tools},
    "prompts/list": {"prompts": [{"name": f"prompt{n}"} for n in range(2500)]},
    "resources/list": {"resources": [{"uri": f"x://{n}", "name": "r" * 1000} for n in range(2500)]},
    "tools/call": {"content": [*[image] * 7, {"type": "text", "text": "word " * 1_000_000 + "The end"}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
