-- Tells the server which files are open, which has the focus, and which project each belongs to.

local client = require("lsp-agent.client")
local config = require("lsp-agent.config")
local state = require("lsp-agent.state")

local api = vim.api

local M = {}

-- Neovim is started for these by git, and closed seconds later.
local BRIEF_FILETYPES = { gitcommit = true, gitrebase = true, jjdescription = true }
local MAX_BYTES = 16 * 1024 * 1024 -- The server edits nothing larger, and reads such a file from disk.

local focused ---@type string? The URI that the server was last told of.
local focused_root ---@type string? Its project, if it has one.

---@param buf? integer
---@return boolean
function M.is_file(buf)
  if not buf or not api.nvim_buf_is_loaded(buf) or vim.bo[buf].buftype ~= "" then
    return false
  end
  local name = api.nvim_buf_get_name(buf)
  return name ~= "" and not name:match("^%a[%w+.-]+://") and vim.fn.isdirectory(name) == 0
end

---The loaded buffer of a file. Unlike bufnr(), this takes no pattern, and follows links.
---@param path string
---@return integer?
function M.find(path)
  local buf = vim.fn.bufloaded(path) == 1 and vim.fn.bufadd(path) or nil
  return M.is_file(buf) and buf or nil
end

---@return integer? buf The current buffer if it is a file, or else the file that last had the focus.
function M.active()
  local current = api.nvim_get_current_buf()
  return M.is_file(current) and current or M.is_file(state.active) and state.active or nil
end

---@param path string
---@return string? root Nil for a file of no project.
local function root_of(path)
  local function too_wide(directory)
    return directory == vim.uv.os_homedir() or directory == vim.fs.dirname(directory)
  end
  -- A worktree has a marker of its own, but is no other project.
  local project = require("lsp-agent.conversations").project_of_worktree(path)
  if project then
    return project
  end
  local marker = vim.fs.find(config.get().root_markers, { path = path, upward = true })[1]
  if marker and not too_wide(vim.fs.dirname(marker)) then
    return vim.fs.dirname(marker)
  end
  for _, directory in ipairs(vim.list_extend(vim.list_slice(client.folders()), { vim.fn.getcwd() })) do
    if vim.fs.relpath(directory, path) and not too_wide(directory) then
      return directory
    end
  end
end

---@param root string
---@return integer? buf The active file, unless it is in another project.
function M.active_in(root)
  return (focused_root or root) == root and M.active() or nil
end

---@return string
function M.first_root()
  local buf = M.active()
  local directory = buf and vim.fs.dirname(api.nvim_buf_get_name(buf)) or vim.fn.getcwd()
  return root_of(directory) or directory
end

---The server has lenses only for instruction files, and Neovim draws none unless asked to.
---@param buf integer
---@param client_id integer
local function show_lenses(buf, client_id)
  if vim.bo[buf].filetype ~= "markdown" then
    return
  elseif vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = buf })
  elseif vim.lsp.buf_is_attached(buf, client_id) then
    vim.lsp.codelens.refresh({ bufnr = buf }) ---@diagnostic disable-line: deprecated
  end
end

---For Neovim 0.11, which does not serve `workspace/codeLens/refresh` itself.
function M.refresh_lenses()
  local ready = client.get()
  for buf in pairs(ready and ready.attached_buffers or {}) do
    show_lenses(buf, assert(ready).id)
  end
  return vim.NIL
end

---@param buf integer
local function attach(buf)
  local ready = client.get()
  if ready and M.is_file(buf) and not require("lsp-agent.serve.unseen").holds(buf) then
    local bytes = api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf))
    if bytes <= MAX_BYTES and not vim.lsp.buf_is_attached(buf, ready.id) then
      vim.lsp.buf_attach_client(buf, ready.id)
    end
    show_lenses(buf, ready.id)
  end
end

---Bring the server up to date with the current buffer.
function M.sync_focus()
  local buf = M.active()
  if not buf then
    if focused then
      focused = nil
      client.notify("lspAgent/didFocus", { textDocument = vim.NIL })
    end
    return
  end
  state.active = buf
  if not client.wanted() and config.get().autostart and not BRIEF_FILETYPES[vim.bo[buf].filetype] then
    client.start()
  end
  if not client.get() then
    return
  end
  local uri = vim.uri_from_bufnr(buf)
  local root = uri ~= focused and root_of(vim.fs.dirname(api.nvim_buf_get_name(buf)))
  if root then
    client.add_folder(root)
  end
  require("lsp-agent.serve.unseen").release(buf)
  attach(buf)
  if uri ~= focused then
    focused, focused_root = uri, root and vim.uv.fs_realpath(root) or nil
    client.notify("lspAgent/didFocus", { textDocument = { uri = uri } })
  end
end

---Bring the active file's project to the front, which a switch may have left.
function M.refocus()
  local status = state.status
  if status and not M.active_in(status.root) then
    focused = nil
  end
  M.sync_focus()
end

-- Loading a buffer in the background makes it current for a moment, so look once that has passed.
M.on_enter = vim.schedule_wrap(function()
  M.sync_focus()
  if client.get() then
    require("lsp-agent.preview").draw()
  end
end)

---A buffer has been read or written.
---@param event { buf: integer, event: string }
function M.on_disk(event)
  if event.event == "BufReadPost" then
    require("lsp-agent.serve.diagnostics").forget(event.buf)
  end
  require("lsp-agent.serve.disk").remember(event.buf)
  vim.schedule(function()
    M.sync_focus()
    if client.get() and M.is_file(event.buf) then
      attach(event.buf)
      require("lsp-agent.review").draw(event.buf)
      require("lsp-agent.preview").draw()
    end
  end)
end

function M.on_start()
  focused = nil
  M.sync_focus()
  for _, buf in ipairs(api.nvim_list_bufs()) do
    attach(buf)
  end
end

return M
