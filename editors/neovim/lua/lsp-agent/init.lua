-- The public Lua API. See `:help lsp-agent`.

local M = {}

---Optional: the plugin works without it.
---@param options? lspagent.Options
function M.setup(options)
  local config = require("lsp-agent.config")
  local before = config.get()
  config.set(options or {})
  local after = config.get()
  local client = package.loaded["lsp-agent.client"]
  local same_server = vim.deep_equal({ before.cmd, before.settings }, { after.cmd, after.settings })
  if client and client.wanted() and not same_server then
    client.restart()
  end
end

---The server's latest snapshot of the conversation in front, or nil while it is not running.
---@return lspagent.Status?
function M.status()
  return require("lsp-agent.state").status
end

---A part for 'statusline', 'winbar' or lualine, with its `%` signs escaped.
---@param options? lspagent.StatuslineOptions
---@return string
function M.statusline(options)
  return require("lsp-agent.statusline").part(options)
end

---The highlight group for the context meter, or nil while there is plenty of room.
---@return string?
function M.highlight()
  return require("lsp-agent.statusline").highlight()
end

---Send a prompt or a slash command about the active file.
---@param text string
function M.ask(text)
  require("lsp-agent.input").submit(text, {})
end

return M
