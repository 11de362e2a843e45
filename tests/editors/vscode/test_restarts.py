"""The conversation outlives the window and the server."""

from playwright.sync_api import expect

from tests.support.service import text_of


def goes_on(vscode, service):
    expect(vscode.reply("Noted.")).to_be_visible()
    vscode.send("What was it?")
    vscode.wait_for_reply("Done.")
    assert "The number is 17" in text_of(service.requests[-1])


def test_the_chat_survives_a_reload_of_the_window(vscode, service):
    service.script("Noted.")
    vscode.send("The number is 17")
    vscode.wait_for_reply("Noted.")
    vscode.reload()
    vscode.show_chat()
    goes_on(vscode, service)


def test_a_crashed_server_restarts_with_the_conversation(vscode, service):
    service.script("Noted.")
    vscode.send("The number is 17")
    vscode.wait_for_reply("Noted.")
    vscode.restart_server(crash=True)
    expect(vscode.notification("crashed")).to_be_visible()
    vscode.command("Notifications: Clear All Notifications")
    goes_on(vscode, service)


def test_an_earlier_conversation_is_resumed_from_a_quick_pick(vscode, service):
    service.script("Noted.")
    vscode.send("The number is 17")
    vscode.wait_for_reply("Noted.")
    vscode.send("/rename Seventeen")
    expect(vscode.chat.locator(".output", has_text="Seventeen")).to_be_visible()
    vscode.command("Agent: Clear Conversation")
    expect(vscode.reply("Noted.")).to_have_count(0)
    vscode.command("Agent: Resume Conversation…")
    vscode.pick("Seventeen")
    goes_on(vscode, service)
