-- Loads files out of sight, so that the user's language servers look at them.
-- Our own server is not told of these buffers: it goes on editing their files on disk.

local disk = require("lsp-agent.serve.disk")
local others = require("lsp-agent.serve.others")

local api = vim.api

local M = {}

local MAX_BYTES = 2 * 1024 * 1024
local ATTACH_MS = 150 -- A server's root may be looked for in the background before it attaches.

local held = {} ---@type table<integer, true>

---@param buf integer
---@return boolean
function M.holds(buf)
  return held[buf] == true and not vim.bo[buf].modified
end

---The user has come to this buffer, so it is theirs now.
---@param buf integer
function M.release(buf)
  if held[buf] then
    held[buf] = nil
    disk.catch_up(buf)
    pcall(api.nvim_set_option_value, "swapfile", vim.go.swapfile, { buf = buf }) -- Another Neovim may have it.
  end
end

---@param buf integer
local function unload(buf)
  if api.nvim_buf_is_loaded(buf) and (vim.bo[buf].modified or #vim.fn.win_findbuf(buf) > 0) then
    return M.release(buf)
  end
  held[buf] = nil
  if api.nvim_buf_is_loaded(buf) then
    vim.cmd("silent! bunload " .. buf)
    vim.bo[buf].swapfile = vim.go.swapfile
  end
end

function M.unload_all()
  for buf in pairs(held) do
    unload(buf)
  end
end

---A stale buffer would mislead the servers about the files that import it.
function M.refresh_all()
  for buf in pairs(held) do
    if api.nvim_buf_is_loaded(buf) and vim.uv.fs_stat(api.nvim_buf_get_name(buf)) then
      disk.catch_up(buf)
    else
      unload(buf)
    end
  end
end

---No modeline runs: the model may have written this file, and the user has not chosen to open it.
---@param buf integer
function M.load_quietly(buf)
  local modeline = vim.bo[buf].modeline
  vim.bo[buf].modeline = false
  vim.cmd(("silent! call bufload(%d)"):format(buf))
  vim.bo[buf].modeline = modeline
end

---@async
---@param uri string
---@return integer? buf With the file's present text. Nil if it is no ordinary file, or too large.
function M.load(uri)
  M.refresh_all()
  local path = vim.uri_to_fname(uri)
  local buf = require("lsp-agent.buffers").find(path)
  if buf then
    disk.catch_up(buf)
    return buf
  end
  local stat = vim.uv.fs_stat(path)
  if not stat or stat.type ~= "file" or stat.size > MAX_BYTES then
    return nil
  end
  buf = vim.fn.bufadd(path)
  held[buf] = true
  vim.bo[buf].swapfile = false
  M.load_quietly(buf)
  others.wait_until(others.now() + ATTACH_MS, function()
    return #others.clients(buf) > 0
  end)
  return api.nvim_buf_is_loaded(buf) and buf or nil
end

return M
