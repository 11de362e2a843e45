"""The plugin's limits in docs/limits.md, with Neovim and the server under the cap."""

from tests.editors.neovim.driver import RUFF
from tests.support.cap import MIB, capping, sparse
from tests.support.files import write
from tests.support.service import call, results_of, text_of


def test_large_buffers_attachments_closed_files_and_changes(accepting, service, shop):
    line = "x" * 1023 + "\n"
    write(shop, {"large.txt": "on disk\n" + line * 17 * 1024, "closed.py": "a = 1\n" + f"#{line}" * 2048})
    write(shop, {"small.py": "a = 1\n", "gone.txt": "old\n" * 250})
    sparse(shop / "large.png", 5 * MIB + 1)
    nvim = accepting("api/orders.py", init=RUFF)
    nvim.until("#vim.lsp.get_clients({ name = 'second', bufnr = 1 }) > 0")
    with capping(nvim.process, nvim.server()):
        nvim.command("edit large.txt")
        nvim.command("call setline(1, 'unsaved')")
        nvim.command("silent Agent attach large.png")
        assert "over 5 MiB" in nvim.notice("large.png")
        nvim.command("silent %Agent attach")
        assert "over 5 MiB" in nvim.notice("large.txt")

        edit = {"old_string": "a = 1", "new_string": "a = missing"}
        service.script(
            [
                call("Read", file_path="large.txt", limit=1),
                call("Edit", file_path="small.py", **edit),
                call("Edit", file_path="closed.py", **edit),
                call("Edit", file_path="gone.txt", old_string="old\n" * 250, new_string="new\n"),
            ]
        )
        nvim.ask("Go")
        assert line not in text_of(service.requests[0])
        read, small, closed, _ = results_of(service.requests[1])
        assert "on disk" in read
        assert "Undefined name" in small
        assert "Not checked" in closed

        nvim.command("hide edit gone.txt")
        marks = "vim.inspect(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true }))"
        nvim.until(lambda: "and 50 more lines" in nvim.lua(marks))
