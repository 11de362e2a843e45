-- A tab page of the plugin's own, and the way back from it.

local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

---@param buf integer
function M.open(buf)
  local origin = api.nvim_get_current_win()
  vim.cmd("tab sbuffer " .. buf)
  windows.reserve(api.nvim_get_current_win())
  vim.b[buf].lsp_agent_own_tab, vim.t.lsp_agent_origin = true, origin
end

---Delete buffers, with their windows. If that ends the user's tab page, they are back where they came from.
---@param bufs integer[]
function M.close(bufs)
  local tab, origin = api.nvim_get_current_tabpage(), vim.t.lsp_agent_origin
  if vim.list_contains(bufs, api.nvim_get_current_buf()) then
    vim.cmd.stopinsert() -- Or the next keys would be typed into another buffer.
  end
  for _, buf in ipairs(bufs) do
    if api.nvim_buf_is_valid(buf) then
      vim.tbl_map(windows.close, vim.fn.win_findbuf(buf))
      pcall(api.nvim_buf_delete, buf, { force = true }) -- Closing its window may have wiped it.
    end
  end
  if not api.nvim_tabpage_is_valid(tab) and origin and api.nvim_win_is_valid(origin) then
    api.nvim_set_current_win(origin)
  end
end

return M
