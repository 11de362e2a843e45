"""`docs/first-task.md`, followed key by key in the Neovim and the sample that `scripts/try` opens."""

import re
import subprocess
import sys

import pytest

from tests.editors.neovim.driver import PLUGIN, REPOSITORY
from tests.support.service import call, results_of, text_of

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="The sandbox is tested only there"),
    pytest.mark.parametrize("program", ["0.12"], indirect=True),
]

PAGE = (REPOSITORY / "docs/first-task.md").read_text(encoding="utf-8")
RULE, TESTS = re.findall(r"```text\n(.*)\n```", PAGE)
DOLLARS = 'def dollars(cents):\n    return f"${cents // 100}.{cents % 100:02}"\n\n\n'
TEST = """\
import unittest

from api.orders import dollars


class Dollars(unittest.TestCase):
    def test_cents_have_two_digits(self):
        self.assertEqual(dollars(105), "$1.05")
"""


@pytest.fixture
def shop(project):
    subprocess.run([REPOSITORY / "scripts/make-sample", project / "shop"], check=True)
    return project / "shop"


def quoted(text):
    assert f"`{text}`" in PAGE
    return text


def edit(old, new):
    return call("Edit", file_path="api/orders.py", old_string=old, new_string=new)


def test_the_page_can_be_followed(start, shop, service):
    nvim = start("api/orders.py", init=f"dofile([[{PLUGIN / 'try.lua'}]])", size=(156, 50)).ready()
    fix_a_bug(nvim, shop, service)
    state_a_rule(nvim, shop, service)
    let_it_work_alone(nvim, service)
    review(nvim)
    go_back(nvim, shop)


def fix_a_bug(nvim, shop, service):
    service.script(call("Read", file_path="api/orders.py"), edit("discount /", "percent_off //"), "Fixed.")
    nvim.until("#vim.diagnostic.get(0) > 0")
    nvim.command("call search('discount')")
    assert f"Line {nvim.lua('vim.fn.line([[.]])')} uses `discount`" in PAGE
    nvim.type(quoted("gra"))
    nvim.type(nvim.until(lambda: re.search(r"(\d+): Agent: Fix", nvim.screen()))[1] + "<CR>")
    nvim.sees(r"\a Allow")
    assert all(rule in text_of(service.requests[0]) for rule in ("A small shop", "whole cents"))
    assert "discount" in (shop / "api/orders.py").read_text()
    nvim.type(quoted(r"\a"))
    nvim.sees(quoted("Changed 1 file, +1 −1"))


def state_a_rule(nvim, shop, service):
    service.script(
        call("Enforce", name="no-print", rule="Never use print.", forbid_text=r"print\("),
        edit("def total(", "print(1)\ndef total("),
        edit("def total(", DOLLARS + "def total("),
        "Added.",
    )
    nvim.type(quoted(":Agent ask") + "<CR>")
    nvim.until("vim.fn.mode() == 'i'")
    nvim.type(RULE + "<CR>")
    assert "dollars" in nvim.question(2)["detail"]
    assert "Never use print." in results_of(service.requests[-1])[0]
    nvim.sees("<C-G>a Allow")
    nvim.type(quoted("<C-g>c"))
    nvim.until((shop / ".claude/checks/no-print.yml").exists)
    nvim.sees("Saved the check")
    nvim.sees("<C-G>a Allow")
    nvim.type(quoted("<C-g>a"))
    nvim.turn_end(2)
    nvim.type(quoted("/checks") + "<CR>")
    nvim.sees("Fired")


def let_it_work_alone(nvim, service):
    service.script(
        [
            call("Write", file_path="test_orders.py", content=TEST),
            call("Write", file_path="api/__init__.py", content='"""The API."""\n'),
        ],
        call("Bash", command="env -u PYTHONDONTWRITEBYTECODE python -m unittest"),
        "It passes.",
    )
    nvim.type(quoted("/mode auto") + "<CR>")
    nvim.until(lambda: nvim.status()["mode"] == "auto")
    nvim.type(TESTS + "<CR>")
    assert nvim.turn_end(3)["changes"] == "2 files, +9"
    assert "Ran 1 test" in results_of(service.requests[-1])[0]
    assert len(nvim.events("question")) == 2


def review(nvim):
    nvim.until(lambda: nvim.status()["unreviewed"] == 2)
    nvim.sees("Review changes")
    nvim.type(quoted("<C-g>v"))
    nvim.go_to("lsp-agent-diff", "import unittest")
    nvim.until("vim.fn.mode() == 'n'")
    nvim.type(quoted(r"\k"))
    nvim.until(lambda: nvim.status()["unreviewed"] == 1)
    nvim.type(quoted("q"))
    nvim.until("vim.bo.filetype == 'lsp-agent-prompt'")


def go_back(nvim, shop):
    nvim.type("i" + quoted("/rewind 1") + "<CR>")
    nvim.until(lambda: nvim.text_in("lsp-agent-prompt") == TESTS)
    nvim.sees("Deleted api/__init__.py")
    assert not (shop / "test_orders.py").exists()
    nvim.type("<Esc>cc" + quoted("/undo") + "<CR>")
    nvim.sees("The rewind is undone.")
    assert (shop / "test_orders.py").read_text() == TEST
