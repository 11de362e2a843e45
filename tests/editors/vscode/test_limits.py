"""The extension's limits in docs/limits.md, with its host and the server under the cap.

Chromium does not run under that cap, so its pages have one on their JavaScript heap.
"""

import pytest
from playwright.sync_api import expect

from tests.support.cap import MIB, capping
from tests.support.service import call, text_of

PASTE = """(box, size) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(size)], "large.png", {type: "image/png"}));
    box.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
}"""


@pytest.fixture
def capped(vscode):
    (server,) = vscode.code_server.servers()
    with capping(server, server.parent()):
        yield vscode


def test_a_pasted_image_and_the_problems_list(capped, service):
    capped.prompt.evaluate(PASTE, 20 * MIB + 1)
    expect(capped.notification("large.png is not attached")).to_contain_text("20 MiB")
    capped.command("Notifications: Clear All Notifications")

    capped.open("problems.json", "[\n" + '{"a": },\n' * 250 + "0]\n")
    expect(capped.editor.locator(".squiggly-error").first).to_be_attached()
    capped.command("Agent: Attach Problems")
    expect(capped.chat.get_by_role("listitem").filter(has_text="Problems (250)")).to_be_visible()
    capped.send("What is wrong?")
    capped.wait_for_reply("Done.")
    assert text_of(service.requests[0]).count(": error: ") == 200
    assert "50 more are left out" in text_of(service.requests[0])


def test_a_diff_live_output_and_code(capped, service):
    # The server passes on 8 KiB at a time, so the command prints each part when it is told to.
    parts = "for n in 1 2 3 4; do seq -f part$n-%g 700; until [ -e go$n ]; do sleep 0.05; done; rm go$n; done"
    service.script(
        call("Write", file_path="tall.txt", content="line\n" * 1000),
        call("Bash", command=parts),
        "```python\nreturn 1\n```\n\n```python\n" + "return 2\n" * 2500 + "```\n\nThe end.",
    )
    capped.send("Go")
    expect(capped.question).to_contain_text("600 more lines: open the diff")
    capped.press("Deny")
    expect(capped.question.filter(has_text="seq")).to_be_visible()
    capped.press("Allow")
    tool = capped.chat.locator(".tool", has_text="seq")
    tool.get_by_role("button", name="Details").click()
    for n in range(1, 5):
        expect(tool.locator(".output")).to_contain_text(f"part{n}-700")
        shown = tool.locator(".output").text_content()
        (capped.project / f"go{n}").touch()
    assert len(shown) == 20_000
    capped.wait_for_reply("The end.")
    expect(capped.chat.locator(".reply pre")).to_have_count(2)
    expect(capped.chat.locator(".reply pre .hljs-keyword")).to_have_count(1)
