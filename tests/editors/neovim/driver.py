"""Real Neovim with the plugin, driven over RPC as a user would drive it."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pynvim

REPOSITORY = Path(__file__).resolve().parents[3]
PLUGIN = REPOSITORY / "editors/neovim"
PROGRAMS = {
    "0.11": REPOSITORY / ".tools/neovim-0.11/bin/nvim",
    "0.12": REPOSITORY / ".tools/editors/bin/nvim",
}
SERVER_FOLDER = Path(sys.executable).parent
PATIENCE = 60

RECORDER = """
_G.seen = { notices = {}, events = {} }
local notify = vim.notify
vim.notify = function(message, ...)
  table.insert(seen.notices, message)
  notify(message, ...)
end
vim.api.nvim_create_autocmd("User", {
  pattern = "LspAgentEvent",
  callback = function(event) table.insert(seen.events, event.data) end,
})
"""
# A test reads a question at once. Those of the delay itself set one.
NO_DELAY = "vim.g.lsp_agent = vim.tbl_extend('keep', vim.g.lsp_agent or {}, { answer_delay = 0 })"
FIND_WINDOW = """
local found
for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
  if not found and vim.bo[vim.api.nvim_win_get_buf(win)].filetype == ... then found = win end
end
"""


class Neovim:
    """It has a screen, so that a message which waits for a key does so here too, and fails the test."""

    def __init__(self, program, folder, *arguments, init="", plugin=PLUGIN, size=(140, 40)):
        script = Path.home() / "init.lua"
        runtime = f"vim.opt.runtimepath:prepend([[{plugin}]])" if plugin else ""
        script.write_text(f"vim.fn.chdir([[{folder}]])\n{runtime}\n{RECORDER}\n{init}\n{NO_DELAY}")
        files = [str(folder / argument) for argument in arguments]
        self.nvim = pynvim.attach(
            "child", argv=[str(program), "--embed", "-i", "NONE", "-u", str(script), *files]
        )
        self.nvim.ui_attach(*size, rgb=True, ext_linegrid=True)
        self._cells = {}
        self._orphans = []
        self.highlights = {0: {}}
        self.colours = {}
        self.size = size
        self.process = psutil.Process(self.lua("vim.fn.getpid()"))

    def quit(self, keys):
        """Types keys that must end Neovim."""
        self._orphans = self.process.children(recursive=True)
        with suppress(EOFError, OSError):  # It may exit before it has answered.
            self.type(keys)
        deadline = time.monotonic() + PATIENCE
        while self.process.is_running():
            assert time.monotonic() < deadline, f"It did not quit:\n{self.screen()}"
            time.sleep(0.02)

    def close(self):
        children = self.process.children(recursive=True) if self.process.is_running() else self._orphans
        for process in [self.process, *children]:
            try:
                process.kill()
            except psutil.NoSuchProcess:
                continue
        while self.process.is_running():  # Until asyncio has reaped it, or that logs a warning.
            time.sleep(0.01)
        self.nvim.close()

    def run(self, code, *arguments):
        if (mode := self.nvim.api.get_mode())["blocking"] and mode["mode"].startswith("r"):
            self.nvim.input("<CR>")
            raise AssertionError(f"Neovim waits for a key:\n{self.nvim.command_output('messages')}")
        return self.nvim.exec_lua(code, *arguments)

    def lua(self, expression, *arguments):
        return self.run(f"return {expression}", *arguments)

    def command(self, line):
        self.run("vim.cmd(...)", line)

    def type(self, keys):
        self.nvim.input(keys)

    def resize(self, columns, rows):
        self.nvim.ui_try_resize(columns, rows)
        self.size = columns, rows

    def until(self, condition):
        """Neovim has no event for most of what a user sees, so this looks until it is there."""
        deadline = time.monotonic() + PATIENCE
        while not (found := self.lua(condition) if isinstance(condition, str) else condition()):
            assert time.monotonic() < deadline, f"Never true: {condition}\n{self.screen()}\n{self.messages()}"
            time.sleep(0.02)
        return found

    def status(self):
        return self.lua("require('lsp-agent').status()")

    def ready(self):
        self.until(self.status)
        return self

    def events(self, kind):
        return self.lua(f"vim.tbl_filter(function(event) return event.type == '{kind}' end, seen.events)")

    def question(self, count=1):
        return self.until(lambda: self.events("question")[count - 1 :])[0]

    def turn_end(self, count=1):
        return self.until(lambda: self.events("turnEnd")[count - 1 :])[0]

    def ask(self, text):
        """Sends a prompt, and waits for its turn to end."""
        before = len(self.events("turnEnd"))
        self.command(f"Agent ask {text}")
        return self.turn_end(before + 1)

    def notice(self, part):
        return self.until(lambda: [notice for notice in self.lua("seen.notices") if part in notice])[0]

    def messages(self):
        return "" if self._orphans else self.lua("vim.fn.execute('messages')")

    def lines(self, buffer=0):
        return self.lua("vim.api.nvim_buf_get_lines(..., 0, -1, false)", buffer)

    def window(self, filetype):
        return self.run(f"{FIND_WINDOW} return found", filetype)

    def text_in(self, filetype):
        """One call, since the window may get another buffer between two."""
        lines = "found and vim.api.nvim_buf_get_lines(vim.fn.winbufnr(found), 0, -1, false) or {}"
        return "\n".join(self.run(f"{FIND_WINDOW} return {lines}", filetype))

    def chat(self):
        return self.text_in("lsp-agent-chat")

    def go_to(self, filetype, text):
        """Puts the cursor on the last line that holds `text`, in the window of that file type."""
        self.until(lambda: text in self.text_in(filetype))
        row = max(n for n, line in enumerate(self.text_in(filetype).split("\n"), 1) if text in line)
        self.run(
            "local win, row = ...; vim.fn.win_gotoid(win); vim.fn.cursor(row, 1)", self.window(filetype), row
        )

    def cells(self):
        """The screen, as rows of (character, highlight id)."""
        self.run("vim.cmd.redraw(); vim.rpcnotify(..., 'drawn')", self.nvim.channel_id)
        while (message := self.nvim.next_message()).name != "drawn":
            for name, *calls in message.args:
                for arguments in calls:
                    self._draw(name, arguments)
        columns, rows = self.size
        return [
            [self._cells.get((row, column), (" ", 0)) for column in range(columns)] for row in range(rows)
        ]

    def screen(self):
        return "\n".join("".join(text for text, _ in row).rstrip() for row in self.cells())

    def sees(self, text):
        self.until(lambda: text in self.screen())

    def style_of(self, text):
        """The attributes with which the first character of `text` is drawn."""
        for row in self.cells():
            if (column := "".join(character or "\0" for character, _ in row).find(text)) >= 0:
                return self.highlights[row[column][1]]
        raise AssertionError(f"{text!r} is not on the screen:\n{self.screen()}")

    def server(self):
        return next(child for child in self.process.children() if "serve" in child.cmdline())

    def _draw(self, name, arguments):
        if name == "grid_line":
            _, row, column, cells = arguments[:4]
            highlight = 0
            for text, *rest in cells:
                highlight = rest[0] if rest else highlight
                for _ in range(rest[1] if rest[1:] else 1):
                    self._cells[row, column] = text, highlight
                    column += 1
        elif name == "grid_scroll":
            _, top, bottom, left, right, rows, _ = arguments
            before = dict(self._cells)
            for row in range(max(top, top - rows), min(bottom, bottom - rows)):
                for column in range(left, right):
                    self._cells[row, column] = before.get((row + rows, column), (" ", 0))
        elif name == "grid_clear":
            self._cells.clear()
        elif name == "hl_attr_define":
            self.highlights[arguments[0]] = arguments[1]
        elif name == "default_colors_set":
            self.colours = {"foreground": arguments[0], "background": arguments[1]}


def path_with_server():
    return f"{SERVER_FOLDER}{os.pathsep}{os.environ['PATH']}"


def second_server(*command):
    """Configuration that starts another language server for Python files."""
    words = ", ".join(f"[[{word}]]" for word in command)
    return f"""
    vim.lsp.config.second = {{ cmd = {{ {words} }}, filetypes = {{ "python" }}, root_markers = {{ ".git" }} }}
    vim.lsp.enable("second")
    """


RUFF = second_server(SERVER_FOLDER / "ruff", "server")
