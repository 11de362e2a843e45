"""Works VS Code as a user does: by palette, keys and clicks."""

import re
from contextlib import suppress
from urllib.parse import urlencode

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from tests.editors.vscode.code_server import PATIENCE, until
from tests.support.files import write

START_PATIENCE = 300
GLANCE_MS = 6000

expect.set_options(timeout=PATIENCE * 1000)


def insist(attempt):
    """Repeats an attempt on a menu or a hover, which VS Code closes when anything else happens."""

    def once():
        with suppress(AssertionError, PlaywrightTimeout):
            return [attempt()]

    return until(once, attempt.__name__)[0]


class Workbench:
    def __init__(self, browser, code_server, project, width=1440):
        self.code_server = code_server
        self.page = browser.new_page(
            viewport={"width": width, "height": 900},
            reduced_motion="reduce",
            permissions=["clipboard-read", "clipboard-write"],
        )
        self.page.set_default_timeout(PATIENCE * 1000)
        self.keys = self.page.keyboard
        self.meter = self.page.locator('[id="lsp-agent.lsp-agent.meter"]')
        self.count = self.page.locator('[id="lsp-agent.lsp-agent.conversations"]')
        self.to_review = self.page.locator('[id="lsp-agent.lsp-agent.review"]')
        self.quick_input = self.page.locator(".quick-input-widget")
        self.group = self.page.locator(".editor-group-container.active")
        self.editor = self.group.locator(".editor-instance > .monaco-editor")
        self.hover = self.page.locator(".monaco-hover:visible")
        self.badge = self.page.locator(".activitybar .action-item:has([aria-label^='Agent']) .badge-content")
        self.chat = self._webview("[src*='purpose=webviewView']")
        self.context = self._webview(":not([src*='purpose=webviewView'])")
        self.prompt = self.chat.get_by_role("textbox", name="Prompt")
        self.question = self.chat.locator(".question")
        self.switcher = self.chat.get_by_role("navigation", name="Conversations")
        if project is None:
            opened = {"ew": "true"}  # An empty window.
        else:
            opened = {"folder" if project.is_dir() else "workspace": project}
            self.project = project if project.is_dir() else project.parent
        self.page.goto(f"{code_server.url}/?{urlencode(opened)}")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.page.context.close()

    def _webview(self, which):
        return self.page.frame_locator(f"iframe.webview.ready{which}").frame_locator("#active-frame")

    def wait_until_idle(self, seconds=PATIENCE):
        expect(self.meter.locator(".codicon-pie-chart")).to_be_visible(timeout=seconds * 1000)

    def wait_until_started(self):
        self.wait_until_idle(START_PATIENCE)

    def command(self, title):
        self._quick_open(f">{title}")
        # Rows are reused: one clicked before the list is filtered may have become another command.
        expect(self.quick_input.locator(".monaco-list-row.focused .highlight").first).to_be_visible()
        self.pick(title)

    def _quick_open(self, text):
        expect(self.quick_input).to_be_hidden()
        self.page.locator(".command-center-quick-pick").click()
        self.park_mouse()
        self.quick_input.locator("input[type=text]").fill(text)

    def pick(self, label):
        exactly = re.compile(rf"^\s*{re.escape(label)}$")
        self.quick_input.locator(".label-name:visible", has_text=exactly).first.click()
        self.park_mouse()

    def park_mouse(self):
        """Where it rests, a tooltip may appear and cover the next target."""
        self.page.mouse.move(24, 600)

    def answer_input(self, title, text):
        expect(self.quick_input.locator(".quick-input-title")).to_contain_text(title)
        field = self.quick_input.locator(".quick-input-box input")
        field.fill(text)
        field.press("Enter")
        expect(self.quick_input).to_be_hidden()

    def open(self, name, text=None):
        """Opens a file of the project, writing it first if there is a text."""
        if text is not None:
            write(self.project, {name: text})
        path = self.project / name
        self._quick_open(str(path))
        expect(self.quick_input.locator(".monaco-list-row.focused .label-name").first).to_have_text(path.name)
        self.keys.press("Enter")
        expect(self.editor).to_have_attribute("data-uri", re.compile(re.escape(name) + "$"))
        self.focus_editor()
        return path

    def focus_editor(self):
        self.group.locator(".tab.active .label-name").click()
        self.park_mouse()
        expect(self.editor).to_have_class(re.compile(r"\bfocused\b"))

    def line(self, text):
        return self.editor.locator(".view-line", has_text=text)

    def text_after(self, line):
        """What a decoration shows at the end of that line."""
        read = "all => all.map(one => getComputedStyle(one, '::after').content).find(text => text != 'none')"
        return until(lambda: self.line(line).locator("span").evaluate_all(read), "a decoration")

    def tab(self, name):
        return self.page.locator(".editor-group-container .tab", has_text=name)

    def notification(self, text):
        """In the notification centre, since a toast goes away by itself."""
        centre = self.page.locator(".notifications-center.visible")
        if not centre.count():
            self.command("Notifications: Show Notifications")
        return centre.locator(".monaco-list-row", has_text=text).first

    def code_action_row(self, title):
        """Opens the lightbulb's menu."""
        item = self.page.locator(".action-widget .monaco-list-row", has_text=title)

        def open_the_lightbulb():
            if self.page.locator(".action-widget").is_visible():
                self.keys.press("Escape")
            self.keys.press("Control+.")
            item.wait_for(timeout=GLANCE_MS)

        insist(open_the_lightbulb)
        return item

    def code_action(self, title):
        item = self.code_action_row(title)
        # A menu that has just opened ignores the mouse until it moves.
        item.hover(force=True)
        item.click()
        self.park_mouse()

    def show_hover(self, wanted):
        """The hover at the cursor, once it has `wanted`."""
        found = self.hover.filter(has_text=wanted)

        def open_the_hover():
            if not found.count():
                self.command("Show or Focus Hover")
            found.wait_for(timeout=GLANCE_MS)

        insist(open_the_hover)
        return found

    def meter_tooltip(self, wanted):
        """The tooltip's text, once it has `wanted`. An open tooltip closes when the status changes."""

        def look():
            self.park_mouse()
            self.meter.hover()
            text = self.hover.filter(has_text=wanted).inner_text(timeout=GLANCE_MS)
            return text.replace("\xa0", " ")

        return insist(look)

    def accept_edits(self):
        self.send("/mode acceptEdits")
        expect(self.meter).to_contain_text("Auto-accept")

    def restart_server(self, crash=False):
        old = self.code_server.servers()
        if crash:
            for process in old:
                process.kill()
        else:
            self.command("Agent: Restart Server")
        until(lambda: set(self.code_server.servers()) - set(old), "a new server")
        self.wait_until_started()

    def show_chat(self):
        self.command("Agent: Open Chat")
        expect(self.prompt).to_be_focused()

    def send(self, text):
        self.prompt.fill(text)
        self.prompt.press("Enter")
        expect(self.prompt).to_have_value("")

    def name_conversation(self, name):
        self.send(f"/rename {name}")
        expect(self.switcher.locator(".current")).to_have_text(name)

    def new_conversation(self, name):
        """Leaves a named conversation for a new one."""
        self.command("Agent: New Conversation")
        expect(self.switcher).to_contain_text("Untitled")
        self.name_conversation(name)

    def switch_to(self, name):
        self.command("Agent: Switch Conversation…")
        self.pick(name)
        expect(self.switcher.locator(".current")).to_have_text(name)

    def close_other_conversations(self):
        while self.switcher.locator(".count").is_visible():
            before = self.switcher_text()
            self.send("/close")
            until(lambda was=before: self.switcher_text() != was, "a conversation to close")

    def switcher_text(self):
        return "".join(self.switcher.all_inner_texts())

    def toast(self, text):
        return self.page.locator(".notification-toast", has_text=text)

    def reply(self, text):
        return self.chat.locator(".log > .reply", has_text=text)

    def wait_for_reply(self, text):
        expect(self.reply(text)).to_be_visible()
        self.wait_until_idle()

    def press(self, label):
        """A button of the open question."""
        self.question.get_by_role("button", name=label, exact=True).click()

    def row(self, text):
        """A call in the chat."""
        return self.chat.locator(".tool").filter(has=self.chat.locator(".row", has_text=text))

    def resize_side_bar(self, width):
        box = self.page.locator(".part.sidebar").bounding_box()
        self.page.mouse.move(box["x"] + box["width"] + 1, 50)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + width + 1, 50, steps=4)
        self.page.mouse.up()
        self.park_mouse()

    def wait_for_file(self, name, text):
        path = self.project / name
        until(lambda: path.exists() and path.read_text() == text, f"{name} to hold {text!r}")

    def reload(self):
        self.page.reload()
        self.wait_until_started()
