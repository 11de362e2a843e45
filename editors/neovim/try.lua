-- The whole configuration that scripts/try opens Neovim with.

local plugin = vim.fs.dirname(vim.fs.abspath(debug.getinfo(1, "S").source:sub(2)))
local repository = vim.fs.dirname(vim.fs.dirname(plugin))

vim.opt.runtimepath:prepend(plugin)
vim.g.lsp_agent = { cmd = { repository .. "/.venv/bin/lsp-agent", "serve" } }

vim.o.number = true
vim.o.signcolumn = "yes"
vim.o.laststatus = 3
vim.o.statusline = " %<%f %m%=%{%v:lua.require'lsp-agent'.statusline({'full': v:true})%} "

-- Something to find errors, both for Fix and in the agent's edits.
vim.diagnostic.config({ virtual_text = true })
for name, server in pairs({
  ruff = { cmd = { repository .. "/.venv/bin/ruff", "server" }, filetypes = { "python" } },
  lua_ls = { cmd = { repository .. "/.tools/editors/bin/lua-language-server" }, filetypes = { "lua" } },
}) do
  vim.lsp.config(name, vim.tbl_extend("force", server, { root_markers = { ".git" } }))
  vim.lsp.enable(name)
end

vim.schedule(function()
  vim.api.nvim_echo({
    { "gra", "Special" },
    { " Fix, Explain, Edit…  " },
    { ":Agent", "Special" },
    { " chat  " },
    { ":help lsp-agent", "Special" },
  }, false, {})
end)
