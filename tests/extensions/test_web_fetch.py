"""WebFetch, against a loopback server."""

import gzip
import itertools
import threading

import pytest

from lsp_agent.system.errors import UserError
from lsp_agent.tools.web_fetch import MAX_PAGE_CHARS, WebFetch


async def fetch(url):
    return await (await WebFetch().prepare({"url": url}, None)).run(None)


async def test_a_page_arrives_as_markdown_with_whole_links(site):
    html = "<h1>Café</h1><script>x()</script><p>Use a_b, <a href='next'>see</a></p><pre>x  y</pre>"
    outcome = await fetch(site.page("/docs/a", html.encode("cp1252"), "text/html; charset=windows-1252"))
    assert outcome.text == f"# Café\n\nUse a_b, [see]({site.url}/docs/next)\n\n```\nx  y\n```"


async def test_text_that_is_not_html_stays_as_it_is(site):
    assert (
        await fetch(site.page("/a", '{"a": "<b>é"}'.encode(), "application/json"))
    ).text == '{"a": "<b>é"}'


async def test_a_redirect_is_followed_on_the_same_site_only(site):
    site.page("/end", b"Here")
    assert (await fetch(site.redirect("/near", "/end"))).text == "Here"
    elsewhere = f"http://localhost:{site.server_port}/end"
    site.visits.clear()
    assert elsewhere in (await fetch(site.redirect("/far", elsewhere))).text
    assert [path for _, path in site.visits] == ["/far"]
    with pytest.raises(UserError, match="redirects more than"):
        await fetch(site.redirect("/loop", "/loop"))


async def test_endless_compressed_and_deeply_nested_pages_are_cut(site):
    endless = site.page("/endless", itertools.repeat(b"word " * 10_000), "text/plain")
    packed = site.page("/packed", gzip.compress(b"a" * 30_000_000), "text/plain", Content_Encoding="gzip")
    for url in (endless, packed, site.page("/deep", b"<div>a" * 100_000)):
        text = (await fetch(url)).text
        assert "is cut at" in text[-60:] and len(text) < MAX_PAGE_CHARS + 100


async def test_failures_say_what_happened(site, monkeypatch):
    missing = await fetch(f"{site.url}/missing")
    assert missing.is_error and "404" in missing.text
    with pytest.raises(UserError, match="application/zip"):
        await fetch(site.page("/a.zip", b"PK", "application/zip"))
    monkeypatch.setattr("lsp_agent.tools.web_fetch.TIMEOUT_SECONDS", 0.1)
    over = threading.Event()
    with pytest.raises(UserError, match="did not arrive"):
        await fetch(site.page("/stalled", (b"" for _ in iter(over.wait, True))))
    over.set()


@pytest.mark.parametrize(
    "url", ["file:///notes.txt", "notes", "http://", "http://[", "http://me:pw@127.0.0.1/"]
)
async def test_only_plain_web_addresses_are_accepted(url):
    with pytest.raises(UserError, match="address"):
        await WebFetch().prepare({"url": url}, None)


async def test_an_offset_reads_on_through_a_page(site):
    url = site.page("/long", b"a" * MAX_PAGE_CHARS + b"rest", "text/plain")
    assert f"offset={MAX_PAGE_CHARS}" in (await fetch(url)).text
    action = await WebFetch().prepare({"url": url, "offset": MAX_PAGE_CHARS}, None)
    assert (await action.run(None)).text == "rest"
