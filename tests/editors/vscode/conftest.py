"""One VS Code serves all these tests but those of the first run, since it is slow to start."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.editors.vscode import code_server
from tests.editors.vscode.code_server import PROGRAMS, CodeServer
from tests.editors.vscode.workbench import Workbench
from tests.support.files import git_init, write
from tests.support.service import Service

FOLDER = Path(__file__).parent
PROJECT = {
    "CLAUDE.md": "A small shop.\n",
    "api/CLAUDE.md": "Money is whole cents.\n",
    "api/orders.py": "def total(items):\n    return sum(items)\n",
    "web/CLAUDE.md": "No inline styles.\n",
    "web/cart.py": "CART = []\n",
}


class SharedService(Service):
    """The server is told the model's address once, so one model serves every test."""

    def start_afresh(self):
        for record in (self._script, self.requests, self.headers, self.refused, self.holding, self.hung_up):
            record.clear()


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(FOLDER):
            # A test's time includes the start of VS Code, and each wait has its own limit.
            item.add_marker(pytest.mark.timeout(900))


@pytest.fixture(scope="package")
def vsix():
    code_server.require_tools()
    return code_server.package()


# Not for the session: Playwright holds this thread's event loop, which the other tests need.
@pytest.fixture(scope="package")
def browser(vsix):
    with code_server.chromium() as running:
        yield running


@pytest.fixture(scope="package")
def shared(browser, vsix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vscode").resolve()
    project = git_init(write(folder / "shop", PROJECT))
    with SharedService() as service:
        editor = CodeServer(folder, service.variables | {"PATH": f"{PROGRAMS}{os.pathsep}{os.defpath}"})
        editor.install(vsix)
        with editor, Workbench(browser, editor, project) as workbench:
            workbench.wait_until_started()
            yield workbench, service


@pytest.fixture
def service(shared):
    _, running = shared
    running.start_afresh()
    yield running
    assert not running.refused, f"The service refused a request: {running.refused}"


@pytest.fixture
def vscode(shared, service, tmp_path):
    """One empty conversation in the default mode, and no editor."""
    workbench, _ = shared
    workbench.keys.press("Shift")  # Or an Escape that ended the last test and this one make a double press.
    workbench.keys.press("Escape")
    if workbench.count.is_visible():
        workbench.command("Agent: Open Chat")
        expect(workbench.switcher).to_be_visible()
        workbench.close_other_conversations()
        workbench.command("Notifications: Clear All Notifications")
    if not workbench.meter.locator(".codicon-pie-chart").count():
        workbench.command("Agent: Cancel")
    workbench.wait_until_idle()
    if workbench.tab("Untitled-").count():  # Saving it would ask for a name.
        workbench.tab("Untitled-").click()
        workbench.command("View: Revert and Close Editor")
        expect(workbench.tab("Untitled-")).to_have_count(0)
    if workbench.page.locator(".tab.dirty").count():
        workbench.command("File: Save All Files")
        expect(workbench.page.locator(".tab.dirty")).to_have_count(0)
    if workbench.tab("").count():
        workbench.command("View: Close All Editor Groups")
        expect(workbench.tab("")).to_have_count(0)
    workbench.show_chat()
    workbench.send("/mode default")
    workbench.name_conversation("The last test")
    workbench.send("/clear")
    expect(workbench.switcher.locator(".current")).to_have_text("Untitled")
    expect(workbench.chat.locator(".prompt")).to_have_count(0)
    expect(workbench.meter).to_contain_text("Default")
    yield workbench
    workbench.page.screenshot(path=tmp_path / "end.png")
