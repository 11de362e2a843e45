"""A new user, with no server and no key, never needs a terminal."""

import shutil
import sys
import sysconfig

from playwright.sync_api import expect

from tests.editors.vscode.code_server import CodeServer
from tests.editors.vscode.workbench import START_PATIENCE, Workbench
from tests.support.service import KEY, Service, text_of

OLD_SERVER = f"""#!{sys.executable}
from pygls.lsp.server import LanguageServer
LanguageServer("lsp-agent", "0").start_io()
"""
GATED_PYTHON = """#!/bin/sh
while [ ! -e '{gate}' ]; do sleep 0.2; done
exec '{python}' "$@"
"""


def add_program(path, script):
    path.write_text(script)
    path.chmod(0o755)


def test_from_an_untrusted_folder_with_nothing_installed_to_the_first_reply(browser, vsix, tmp_path, project):
    programs = tmp_path / "programs"
    programs.mkdir()
    for name in ["sh", "env", "git", "sleep"]:
        (programs / name).symlink_to(shutil.which(name))
    # The wheel is really installed. This environment lends its dependencies, so nothing is downloaded.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PYTHONPATH": sysconfig.get_path("purelib")}
    (tmp_path / "vscode").mkdir()
    with Service() as service:
        variables = {"PATH": str(programs), "ANTHROPIC_BASE_URL": service.url, **offline}
        settings = {"security.workspace.trust.startupPrompt": "always"}
        editor = CodeServer(tmp_path / "vscode", variables, settings, trust_everything=False)
        editor.install(vsix)
        with editor, Workbench(browser, editor, project) as vscode:
            trust = vscode.page.get_by_role("button", name="Yes, I trust the authors")
            expect(trust).to_be_visible(timeout=START_PATIENCE * 1000)
            expect(vscode.meter).to_have_count(0)
            trust.click()
            expect(vscode.meter).to_contain_text("not running", timeout=START_PATIENCE * 1000)

            vscode.notification("needs its server").get_by_role("button", name="Install").click()
            expect(vscode.notification("needs Python 3.11 or newer")).to_be_visible()
            vscode.show_chat()
            vscode.prompt.fill("Hello there")
            vscode.prompt.press("Enter")
            expect(vscode.prompt).to_have_value("Hello there")
            vscode.command("Notifications: Clear All Notifications")

            gate = tmp_path / "gate"
            add_program(programs / "python3", GATED_PYTHON.format(gate=gate, python=sys.executable))
            problem = vscode.chat.get_by_role("alert")
            problem.get_by_role("button", name="Install").click()
            expect(vscode.notification("Installing the lsp-agent server")).to_be_visible()
            vscode.command("Notifications: Hide Notifications")
            gate.touch()
            vscode.wait_until_started()
            assert any("globalStorage" in " ".join(server.cmdline()) for server in editor.servers())

            service.script("Welcome.")
            vscode.prompt.press("Enter")
            expect(vscode.quick_input).to_contain_text("needs an API key")
            vscode.quick_input.locator(".quick-input-box input").fill("a-wrong-key")
            vscode.keys.press("Enter")
            expect(vscode.quick_input).to_contain_text("refused the API key")
            vscode.answer_input("API key", KEY)
            vscode.wait_for_reply("Welcome.")
            assert text_of(service.requests[0]).count("Hello there") == 1
            assert not any(KEY in log.read_text() for log in editor.folder.glob("data/logs/**/*.log"))

            for script, complaint in [
                (OLD_SERVER, "is too old"),
                ("#!/bin/sh\nexit 1\n", "did not start"),
            ]:
                add_program(programs / "lsp-agent", script)
                vscode.command("Agent: Restart Server")
                expect(problem).to_contain_text(complaint)
        assert not service.refused


def test_a_window_with_no_folder_asks_for_one(browser, shared, service):
    editor = shared[0].code_server
    with Workbench(browser, editor, None) as vscode:
        expect(vscode.meter).to_contain_text("Open a folder", timeout=START_PATIENCE * 1000)
        vscode.show_chat()
        vscode.prompt.fill("Hello there")
        vscode.prompt.press("Enter")
        expect(vscode.toast("Open a folder")).to_be_visible()
        expect(vscode.prompt).to_have_value("Hello there")
        vscode.chat.get_by_role("alert").get_by_role("button", name="Open Folder").click()
        expect(vscode.quick_input).to_contain_text("Open Folder")
        assert not service.requests
