"""The service's own web search: the blocks that it sends, and the requests that it refuses."""

import uuid

FIELDS = {"type", "name", "max_uses", "allowed_domains", "blocked_domains", "user_location", "cache_control"}
BLOCKS = {
    "server_tool_use": (("assistant",), {"id", "name", "input"}, {"cache_control"}),
    "web_search_tool_result": (("assistant",), {"tool_use_id", "content"}, {"cache_control"}),
}


def searched(query, *pages, error=None):
    """The two blocks of one search. A page is a title and an address."""
    use = {"type": "server_tool_use", "id": f"srvtoolu_{uuid.uuid4().hex[:20]}", "name": "web_search"}
    found = [
        {"type": "web_search_result", "title": title, "url": url, "encrypted_content": "c2VhbGVk"}
        for title, url in pages
    ]
    content = {"type": "web_search_tool_result_error", "error_code": error} if error else found
    result = {"type": "web_search_tool_result", "tool_use_id": use["id"], "content": content}
    return [{**use, "input": {"query": query}}, result]


def search_usage(blocks):
    """A search that fails is not billed."""
    count = sum(b["type"] == "web_search_tool_result" and isinstance(b["content"], list) for b in blocks)
    return {"server_tool_use": {"web_search_requests": count, "web_fetch_requests": 0}} if count else {}


def search_tool_fault(tool):
    if extra := set(tool) - FIELDS:
        return f"{extra}: Extra inputs are not permitted"
    if tool.get("name") != "web_search":
        return "name: Input should be 'web_search'"
    if "allowed_domains" in tool and "blocked_domains" in tool:
        return "allowed_domains cannot be used alongside blocked_domains"
    if any("://" in each for each in [*tool.get("allowed_domains", ()), *tool.get("blocked_domains", ())]):
        return "a domain must not include a scheme"
    return None


def is_paused(message):
    """Only a reply that paused in a server tool's work may end a request."""
    return isinstance(message["content"], list) and any(b["type"] in BLOCKS for b in message["content"])
