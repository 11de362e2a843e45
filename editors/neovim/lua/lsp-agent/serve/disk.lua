-- Serves `lspAgent/save` and `lspAgent/reload`, neither of which may ask the user anything or lose a change.

local api = vim.api

local M = {}

---@param buf integer
---@return string?
local function disk_stamp(buf)
  local stat = vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  return stat and ("%d.%d:%d"):format(stat.mtime.sec, stat.mtime.nsec, stat.size)
end

---Note that the buffer has all that is on disk now.
---@param buf integer
function M.remember(buf)
  vim.b[buf].lsp_agent_disk = disk_stamp(buf)
end

---@param buf integer
---@return boolean
local function may_write(buf)
  local known, now = vim.b[buf].lsp_agent_disk, disk_stamp(buf)
  -- The gzip plugin compresses in an autocommand, and none runs here.
  local compressed = vim.b[buf].uncompressOk ~= nil
  return not vim.bo[buf].readonly and not compressed and (not known or not now or known == now)
end

---@param params { uri: string }
---@return { saved: boolean }
function M.save(params)
  local buf = require("lsp-agent.buffers").find(vim.uri_to_fname(params.uri))
  if not buf or not vim.bo[buf].modified then
    return { saved = buf ~= nil }
  elseif not may_write(buf) then
    return { saved = false }
  end
  api.nvim_buf_call(buf, function()
    -- Formatters run from autocommands. Without "!", Neovim would ask about a change that the buffer has.
    vim.cmd("silent! noautocmd lockmarks write! ++p")
  end)
  if vim.bo[buf].modified then
    return { saved = false }
  end
  M.remember(buf)
  for _, attached in ipairs(vim.lsp.get_clients({ bufnr = buf, method = "textDocument/didSave" })) do
    local wants_text = vim.tbl_get(attached.server_capabilities, "textDocumentSync", "save", "includeText")
    attached:notify("textDocument/didSave", {
      textDocument = { uri = vim.uri_from_bufnr(buf) },
      text = wants_text == true and vim.lsp._buf_get_full_text(buf) or nil, ---@diagnostic disable-line: invisible
    })
  end
  return { saved = true }
end

---Read an unmodified buffer again if its file has changed. One undo takes that back.
---@param buf integer
---@return boolean is_current
function M.catch_up(buf)
  local known, now = vim.b[buf].lsp_agent_disk, disk_stamp(buf)
  -- In each of these cases, :checktime would ask.
  if vim.bo[buf].modified or vim.bo[buf].autoread == false or not known or not now then
    return false
  elseif known ~= now then
    local autoread = vim.go.autoread
    vim.go.autoread = true
    vim.cmd("silent! checktime " .. buf)
    vim.go.autoread = autoread
  end
  return vim.b[buf].lsp_agent_disk == now
end

---@param params { uri: string }
---@return { reloaded: boolean }
function M.reload(params)
  local buf = require("lsp-agent.buffers").find(vim.uri_to_fname(params.uri))
  return { reloaded = buf ~= nil and M.catch_up(buf) }
end

return M
