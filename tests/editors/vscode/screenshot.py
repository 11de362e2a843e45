"""Stages the picture for the docs. `scripts/screenshot-vscode` runs this."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.editors.vscode import code_server
from tests.editors.vscode.code_server import PROGRAMS, REPOSITORY, CodeServer
from tests.editors.vscode.workbench import Workbench
from tests.support.files import write
from tests.support.service import Service, call, reply

FILES = ["api/carts.py", "api/prices.py", "api/refunds.py", "api/stock.py", "api/taxes.py"]
FIX = "cents -= cents * percent_off // 100"
IGNORED = "__pycache__/\n.pytest_cache/\n"
TEST = """from api.orders import Item, total


def test_discount():
    assert total([Item("pen", 999)], 10) == 1395
"""


def stage(vscode, service):
    def turn(prompt, *replies):
        service.script(*(reply(*blocks, think=False) for blocks in replies))
        vscode.send(prompt)

    def reads(names):
        return [[call("Read", file_path=name)] for name in names]

    vscode.open("api/orders.py")
    vscode.show_chat()
    vscode.resize_side_bar(420)
    turn("How are orders priced?", *reads(FILES), ["In whole cents, from the cart to the refund."])
    vscode.wait_for_reply("from the cart")
    vscode.send("/compact")
    turn("And the taxes?", *reads(FILES[-2:]), ["They are added last."])
    vscode.wait_for_reply("added last")
    vscode.accept_edits()
    turn(
        "Fix the discount, and run the tests.",
        *reads(["api/orders.py", "test_orders.py"]),
        [
            call(
                "Edit",
                file_path="api/orders.py",
                old_string="cents -= cents * discount / 100",
                new_string=FIX,
            )
        ],
        [call("Bash", command="pytest -q")],
        ["`discount` was undefined. `api/CLAUDE.md` keeps money in **whole cents**, so it now rounds down."],
    )
    vscode.press("Allow")
    vscode.wait_for_reply("rounds down")
    expect(vscode.row("pytest")).to_have_attribute("data-state", "done")
    expect(vscode.editor.locator(".codelens-decoration")).to_contain_text("Revert")
    vscode.command("View: New Editor Group to the Right")
    vscode.meter.click()
    expect(vscode.context.locator("svg .compaction")).to_have_count(1)
    vscode.park_mouse()
    expect(vscode.hover).to_have_count(0)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--light", action="store_true")
    parser.add_argument("file", nargs="?", default=REPOSITORY / "docs/images/vscode.png")
    options = parser.parse_args()
    vsix = code_server.package()
    with tempfile.TemporaryDirectory() as scratch, Service() as service, code_server.chromium() as browser:
        folder = Path(scratch).resolve()
        project = folder / "shop"
        subprocess.run([REPOSITORY / "scripts/make-sample", project], check=True)
        filler = "".join(f"RATE_{number} = {number * 37}  # In cents.\n" for number in range(800))
        write(project, dict.fromkeys(FILES, filler) | {"test_orders.py": TEST, ".gitignore": IGNORED})
        settings = {
            "workbench.colorTheme": "Light Modern" if options.light else "Dark Modern",
            "editor.fontSize": 12,
        }
        variables = service.variables | {"PATH": f"{PROGRAMS}{os.pathsep}{os.defpath}"}
        variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # The sample has no use for this project's plugins.
        editor = CodeServer(folder, variables, settings)
        editor.install(vsix)
        with editor, Workbench(browser, editor, project, width=1560) as vscode:
            vscode.wait_until_started()
            stage(vscode, service)
            vscode.page.screenshot(path=options.file)


if __name__ == "__main__":
    main()
