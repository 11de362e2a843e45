-- The names of the plugin's buffers. A Vim session saves them, and brings them back as empty files.

local api = vim.api

local M = {}

local SCHEME = "agent://"

local names = {} ---@type table<integer, string> Of the buffers that this Neovim made.

---Remove the buffers that a session left, with their windows. One that the user has typed in only loses its name.
---@return boolean # Whether this tab page showed the chat.
function M.sweep()
  local had_chat = false
  for _, buf in ipairs(api.nvim_list_bufs()) do
    local name = api.nvim_buf_is_valid(buf) and api.nvim_buf_get_name(buf) or ""
    if vim.startswith(name, SCHEME) and not names[buf] then
      had_chat = had_chat or name == SCHEME .. "prompt" and vim.fn.bufwinid(buf) ~= -1
      if vim.bo[buf].modified then
        api.nvim_buf_set_name(buf, "")
      else
        vim.tbl_map(require("lsp-agent.windows").close, vim.fn.win_findbuf(buf))
        pcall(api.nvim_buf_delete, buf, { force = true }) -- Closing its window may have wiped it.
      end
    end
  end
  return had_chat
end

---@param buf integer
---@param name string
function M.name(buf, name)
  names[buf] = SCHEME .. name
  if vim.fn.bufexists(names[buf]) == 1 then
    M.sweep()
  end
  api.nvim_buf_set_name(buf, names[buf])
end

---@param buf integer
---@return boolean
function M.has_named(buf)
  return names[buf] ~= nil
end

---@param rename fun(name: string): string
local function rename_all(rename)
  for buf, name in pairs(names) do
    if not api.nvim_buf_is_loaded(buf) then
      names[buf] = nil
    elseif api.nvim_buf_get_name(buf) ~= rename(name) then
      api.nvim_buf_set_name(buf, rename(name))
    end
  end
end

---A session that is loaded into a running Neovim would stop at the first name that is in use.
function M.on_rename()
  if vim.g.SessionLoad then
    rename_all(function()
      return ""
    end)
  end
end

M.on_load = vim.schedule_wrap(function()
  local had_chat = M.sweep()
  rename_all(function(name)
    return name
  end)
  if had_chat then
    require("lsp-agent.chat.panel").open()
  end
end)

return M
