-- The command, the <Plug> maps and the autocommands. All else is loaded when it is first needed.

if vim.g.loaded_lsp_agent then
  return
end
vim.g.loaded_lsp_agent = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("lsp-agent needs Neovim 0.11 or newer.", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Agent", function(call)
  require("lsp-agent.command").run(call)
end, {
  nargs = "*",
  range = true,
  bang = true,
  desc = "Talk to the coding agent",
  complete = function(word, line, column)
    return require("lsp-agent.command").complete(word, line:sub(1, column))
  end,
})

local function plug(subcommand, takes_selection)
  local name = ("<Plug>(lsp-agent-%s)"):format((subcommand:gsub(" ", "-")))
  local opts = { desc = "Agent " .. subcommand, silent = true }
  vim.keymap.set("n", name, ("<Cmd>Agent %s<CR>"):format(subcommand), opts)
  if takes_selection then
    vim.keymap.set("x", name, (":Agent %s<CR>"):format(subcommand), opts)
  end
end
for subcommand in ("ask attach hover explain fix edit test document review keep revert"):gmatch("%S+") do
  plug(subcommand, true)
end
for subcommand in
  ("toggle question cancel mode context changes diff follow next prev switch new"):gmatch("%S+")
do
  plug(subcommand)
end
for name in ("allow allow_all always edit_rule deny amend"):gmatch("%S+") do
  vim.keymap.set("n", ("<Plug>(lsp-agent-%s)"):format((name:gsub("_", "-"))), function()
    require("lsp-agent.answers").KEYS[name]()
  end, { desc = "Agent " .. name:gsub("_", " ") })
end
plug("keep all")
plug("revert all")

local group = vim.api.nvim_create_augroup("lsp-agent", {})
local function on(events, module, handler)
  vim.api.nvim_create_autocmd(events, {
    group = group,
    callback = function(event)
      require(module)[handler](event)
    end,
  })
end
on({ "BufReadPost", "BufNewFile", "BufWritePost" }, "lsp-agent.buffers", "on_disk")
on({ "BufEnter", "BufFilePost" }, "lsp-agent.buffers", "on_enter")
on("LspAttach", "lsp-agent.serve.diagnostics", "on_attach")
on("BufFilePre", "lsp-agent.sessions", "on_rename")
on("SessionLoadPost", "lsp-agent.sessions", "on_load")
on("ColorScheme", "lsp-agent.highlights", "define")

on("VimEnter", "lsp-agent.highlights", "define")
vim.api.nvim_create_autocmd("OptionSet", {
  group = group,
  pattern = "background",
  callback = require("lsp-agent.highlights").define,
})

require("lsp-agent.highlights").define()
-- A plugin manager may load this after the first file.
vim.schedule(function()
  require("lsp-agent.buffers").on_enter()
end)
