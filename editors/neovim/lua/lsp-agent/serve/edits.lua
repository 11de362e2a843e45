-- Serves `workspace/applyEdit`. Neovim's own handler reports a stale edit as applied, and joins an edit
-- to the undo step of what the user is typing.

local buffers = require("lsp-agent.buffers")
local client = require("lsp-agent.client")

local api = vim.api

local M = {}

---@param buf integer
local function end_undo_step(buf)
  api.nvim_buf_call(buf, function()
    vim.cmd("let &l:undolevels = &l:undolevels")
  end)
end

---@param change lsp.TextDocumentEdit
local function edit_text(change)
  local buf = buffers.find(vim.uri_to_fname(change.textDocument.uri))
  local version = change.textDocument.version
  if not buf then
    error("The buffer has been closed.", 0)
  elseif version and version ~= vim.lsp.util.buf_versions[buf] then
    error("The buffer has changed.", 0)
  elseif not vim.bo[buf].modifiable then
    error("The buffer is not modifiable.", 0)
  end
  if not vim.bo[buf].modified then
    -- The server brings a clean buffer up to date with the disk before it edits it.
    require("lsp-agent.serve.disk").remember(buf)
  end
  end_undo_step(buf)
  vim.lsp.util.apply_text_edits(change.edits, buf, client.ENCODING)
  end_undo_step(buf)
  require("lsp-agent.serve.others").refresh(buf)
end

---@param change lsp.CreateFile|lsp.RenameFile|lsp.DeleteFile
local function change_file(change)
  local doomed = change.kind == "delete" and buffers.find(vim.uri_to_fname(change.uri))
  for _, win in ipairs(doomed and vim.fn.win_findbuf(doomed) or {}) do
    -- Deleting the buffer would close the user's window.
    api.nvim_win_set_buf(win, api.nvim_create_buf(true, false))
  end
  -- A rename saves the buffer, which must not format it.
  local ignored = vim.go.eventignore
  vim.opt.eventignore:append("BufWritePre")
  local ok, problem =
    pcall(vim.lsp.util.apply_workspace_edit, { documentChanges = { change } }, client.ENCODING)
  vim.go.eventignore = ignored
  assert(ok, problem)
end

---@param params lsp.ApplyWorkspaceEditParams
---@return lsp.ApplyWorkspaceEditResult
function M.serve(params)
  local changes = params.edit.documentChanges or {}
  for uri, edits in pairs(params.edit.changes or {}) do
    table.insert(changes, { textDocument = { uri = uri }, edits = edits })
  end
  for index, change in ipairs(changes) do
    local ok, problem = pcall(change.kind and change_file or edit_text, change)
    client.flush_changes() -- The server needs the new text, to believe the edit or to try it again.
    if not ok then
      return { applied = false, failureReason = tostring(problem), failedChange = index - 1 }
    end
  end
  return { applied = true }
end

return M
