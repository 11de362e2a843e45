"""An MCP server made with the SDK. With `http` or `sse` it prints a loopback port and serves there."""

import io
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from PIL import Image as Picture

server = MCPServer("sample")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def header(name: str, context: Context) -> str:
    """Show a header of this request."""
    return context.request_context.request.headers[name]


@server.tool()
def picture() -> Image:
    """Draw a square."""
    Picture.new("RGB", (4, 4)).save(data := io.BytesIO(), "PNG")
    return Image(data=data.getvalue(), format="png")


@server.tool()
def large() -> str:
    """Say a lot."""
    return "x" * 1_100_000 + "end"


@server.tool()
async def grow(context: Context) -> None:
    """Add a tool."""
    server.add_tool(add, name="added")
    await context.notify_tools_changed()


if sys.argv[1:]:
    app = server.sse_app(sse_path="/mcp") if sys.argv[1] == "sse" else server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", 0))
    os.write(1, f"{listener.getsockname()[1]}\n".encode())
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
else:
    server.run()
