"""The chat's layouts, files that are opened from its windows, and Vim sessions."""

from tests.support.service import call

CHAT, PROMPT = "lsp-agent-chat", "lsp-agent-prompt"
NAMES = """vim.tbl_map(function(win)
  return vim.fs.basename(vim.api.nvim_buf_get_name(vim.api.nvim_win_get_buf(win)))
end, vim.api.nvim_tabpage_list_wins(0))"""


def shows(nvim, *names):
    nvim.until(lambda: sorted(nvim.lua(NAMES)) == sorted(names))


def is_at(nvim, window, name, line):
    place = "{ vim.fn.win_getid(), vim.fn.expand('%:t'), vim.fn.line('.') }"
    nvim.until(lambda: nvim.lua(place) == [window, name, line])


def size(nvim, filetype):
    return nvim.lua("{ vim.fn.winwidth(...), vim.fn.winheight(...) }", nvim.window(filetype))


def test_a_session_brings_the_chat_back_in_a_new_or_a_running_neovim(start):
    first = start("api/orders.py").ready()
    first.type(":split web/page.py<CR>:Agent<CR>a draft<Esc>")
    first.sees("a draft")
    first.command("mksession")
    for _ in range(2):
        first.command("source Session.vim")
        shows(first, "orders.py", "page.py", "chat", "prompt")
        first.until(lambda: first.text_in(PROMPT) == "a draft")

    second = start(init="vim.schedule(function() vim.cmd.source('Session.vim') end)").ready()
    second.until(lambda: second.window(PROMPT))
    shows(second, "orders.py", "page.py", "chat", "prompt")
    second.ask("Hello")
    second.sees("Done.")

    # A plugin manager loads the plugin only for its command, after the session.
    second.command("Agent close")
    second.command("bwipeout agent://prompt")
    second.command("set eventignore=SessionLoadPost | source Session.vim | set eventignore=")
    second.command("Agent open")
    second.sees("Done.")
    assert len(second.lua(NAMES)) == 4


def test_a_file_opened_from_the_chat_lands_in_the_users_window(start, service):
    nvim = start("api/orders.py", init="vim.o.number = true").ready()
    editing = nvim.lua("vim.fn.win_getid()")
    service.script("See api/orders.py:5 first.")
    nvim.ask("Where?")
    nvim.command("Agent close")
    for layout in ("side", "bottom", "tab", "float"):
        nvim.type(f":Agent toggle {layout}<CR>{layout} <Esc>:e web/page.py<CR>")
        is_at(nvim, editing, "page.py", 1)
        assert nvim.lua("{ vim.wo.number, vim.wo.winbar }") == [True, ""]
        if layout == "float":
            shows(nvim, "page.py")

        nvim.command(f"Agent open {layout}")
        nvim.go_to(CHAT, "See api")
        nvim.type(":vimgrep /len/ api/orders.py<CR>")
        is_at(nvim, editing, "orders.py", 6)

        nvim.command(f"Agent open {layout}")
        nvim.go_to(CHAT, "See api")
        nvim.type("wgf")
        is_at(nvim, editing, "orders.py", 5)
        nvim.command("Agent close")

    nvim.type(":Agent open tab<CR>:copen<CR><CR>")
    is_at(nvim, editing, "orders.py", 6)
    nvim.command("tabonly")

    nvim.type(":Agent context<CR>")
    nvim.sees("compacts at")
    nvim.type(":e web/page.py<CR>")
    is_at(nvim, editing, "page.py", 1)
    shows(nvim, "page.py")

    # What is typed outlasts all of this, a reload and the buffer itself.
    nvim.type(":Agent<CR><Esc>:e<CR>:bwipeout<CR>")
    shows(nvim, "page.py")
    nvim.command("Agent open")
    assert nvim.text_in(PROMPT) == "side bottom tab float "
    nvim.go_to(CHAT, "See api")
    nvim.type(":e<CR>:only<CR>")
    nvim.until("vim.fn.tabpagenr('$') == 2")
    shows(nvim, "chat", "prompt")
    nvim.sees("See api/orders.py:5 first.")
    nvim.type("q")
    shows(nvim, "page.py")


def test_the_layout_suits_the_screen_and_shows_a_waiting_proposal(start, service):
    nvim = start("api/orders.py", size=(80, 24)).ready()
    nvim.type(":Agent<CR>half")
    nvim.sees("half")
    small = size(nvim, CHAT)
    assert small[0] == 80
    assert small[1] >= 8
    nvim.resize(200, 50)
    nvim.until(lambda: size(nvim, CHAT)[0] == size(nvim, PROMPT)[0] == 80 and size(nvim, CHAT)[1] > 35)
    nvim.resize(80, 24)
    nvim.until(lambda: size(nvim, CHAT) == small)
    edit = call("Edit", file_path="web/page.py", old_string="Shop", new_string="Store")
    service.script(call("Read", file_path="web/page.py"), edit)
    nvim.type(" typed<CR>")
    nvim.question()
    assert nvim.events("prompt")[0]["text"] == "half typed"
    for layout in ("bottom", "side", "float", "tab"):
        nvim.command(f"Agent open {layout}")
        nvim.sees("+title = 'Store'")
        nvim.sees("a Allow")

    nvim.command("Agent open auto")
    nvim.resize(160, 12)
    nvim.until(lambda: size(nvim, CHAT)[0] == 64)
    nvim.resize(80, 24)
    nvim.until(lambda: size(nvim, CHAT) == small)
    nvim.sees("+title = 'Store'")

    nvim.command("Agent close")
    nvim.run("require('lsp-agent').setup({ chat = { side = 'left', width = 30 } })")
    nvim.command("Agent open")
    assert size(nvim, CHAT)[0] == 30
    assert nvim.lua("vim.fn.win_screenpos(...)", nvim.window(CHAT)) == [1, 1]
