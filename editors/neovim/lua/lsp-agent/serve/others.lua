-- The user's other language servers. Neovim runs a request's handler in a coroutine, so these can wait.

local client = require("lsp-agent.client")

local M = {}

local POLL_MS = 20

---@param buf? integer
---@return vim.lsp.Client[] clients Those that are still starting too.
function M.clients(buf)
  return vim.tbl_filter(function(other)
    return other.name ~= client.NAME and not other:is_stopped()
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
end

---Neovim asks for diagnostics and inlay hints again only if the changed buffer is the current one, and in a window.
---@param buf integer
function M.refresh(buf)
  local function announce()
    for _, other in ipairs(M.clients(buf)) do
      local params = { textDocument = { uri = vim.uri_from_bufnr(buf) }, contentChanges = {} }
      local data = { client_id = other.id, method = "textDocument/didChange", params = params }
      vim.api.nvim_exec_autocmds("LspNotify", { buffer = buf, data = data, modeline = false })
    end
  end
  if not vim.fn.win_findbuf(buf)[1] then
    local group = vim.api.nvim_create_augroup("lsp-agent.others", { clear = false })
    vim.api.nvim_clear_autocmds({ group = group, buffer = buf })
    vim.api.nvim_create_autocmd(
      "BufWinEnter",
      { group = group, buffer = buf, once = true, callback = announce }
    )
  elseif buf ~= vim.api.nvim_get_current_buf() then
    announce()
  end
end

---@return number milliseconds
function M.now()
  return vim.uv.hrtime() / 1e6
end

---Wait without holding up the editor, as vim.wait() would.
---@async
---@param deadline number
---@param is_done fun(): boolean
function M.wait_until(deadline, is_done)
  local thread = coroutine.running()
  while not is_done() and M.now() < deadline do
    vim.defer_fn(function()
      assert(coroutine.resume(thread))
    end, POLL_MS)
    coroutine.yield()
  end
end

---@class lspagent.Reply
---@field done boolean
---@field id? integer
---@field result? any
---@field error? lsp.ResponseError

---@param other vim.lsp.Client
---@param method string
---@param params table
---@param buf? integer
---@return lspagent.Reply reply Filled in when it comes.
function M.ask(other, method, params, buf)
  local reply = {}
  local sent, id = other:request(method --[[@as any]], params, function(err, result)
    reply.done, reply.error, reply.result = true, err, client.without_nulls(result)
  end, buf)
  reply.done, reply.id = reply.done or not sent, id
  return reply
end

---Neovim cancels every pull of a buffer's diagnostics when it makes its own, and may never say so.
---@param other vim.lsp.Client
---@param reply lspagent.Reply
---@return boolean
function M.was_cancelled(other, reply)
  if not reply.done then
    return vim.tbl_get(other.requests, reply.id, "type") ~= "pending"
  end
  local codes = vim.lsp.protocol.ErrorCodes
  local again = { codes.RequestCancelled, codes.ServerCancelled, codes.ContentModified }
  return reply.error ~= nil and vim.list_contains(again, reply.error.code)
end

return M
