-- Serves `lspAgent/diagnostics`: what the other servers say of a file's present text.

local client = require("lsp-agent.client")
local others = require("lsp-agent.serve.others")

local M = {}

local PUBLISH = "textDocument/publishDiagnostics"
local SETTLE_MS = 100 -- Some servers publish syntax errors first, and the rest just after.

---@class lspagent.Publisher
---@field files table<integer, { version: integer, time: number, diagnostics: lsp.Diagnostic[] }> By buffer.
---@field silent? boolean It has never published, and has been waited for in vain.

local publishers = setmetatable({}, { __mode = "k" }) ---@type table<vim.lsp.Client, lspagent.Publisher>

---@param buf integer
---@return integer
local function version_of(buf)
  return vim.lsp.util.buf_versions[buf]
end

---Listen to a server's diagnostics, since vim.diagnostic does not keep which version they are for.
---@param other vim.lsp.Client
---@return lspagent.Publisher
local function listen(other)
  if publishers[other] then
    return publishers[other]
  end
  local publisher, own_handler = { files = {} }, other.handlers[PUBLISH]
  publishers[other] = publisher
  other.handlers = vim.tbl_extend("force", other.handlers, {
    [PUBLISH] = function(err, params, ...)
      local buf = params and require("lsp-agent.buffers").find(vim.uri_to_fname(params.uri))
      if buf then
        publisher.silent = nil
        publisher.files[buf] = {
          version = type(params.version) == "number" and params.version or version_of(buf),
          time = others.now(),
          diagnostics = params.diagnostics,
        }
      end
      return (own_handler or vim.lsp.handlers[PUBLISH])(err, params, ...)
    end,
  })
  return publisher
end

---@param event { buf: integer, data: { client_id: integer } }
function M.on_attach(event)
  local other = vim.lsp.get_client_by_id(event.data.client_id)
  if other and other.name ~= client.NAME then
    listen(other).files[event.buf] = nil
  end
end

---A buffer has been read anew. Neovim then keeps its version number, though its text may differ.
---@param buf integer
function M.forget(buf)
  for _, publisher in pairs(publishers) do
    publisher.files[buf] = nil
  end
end

---@param other vim.lsp.Client
---@param buf integer
---@param pulls table<vim.lsp.Client, lspagent.Reply>
---@param since number A report from before this time serves only if no other comes.
---@return lsp.Diagnostic[]? verdict On the present text.
---@return boolean final Whether there is nothing more to wait for.
local function verdict_of(other, buf, pulls, since)
  if not other.initialized then
    return nil, false
  end
  if other:supports_method("textDocument/diagnostic", buf) then
    local params = { textDocument = { uri = vim.uri_from_bufnr(buf) } }
    params.identifier = vim.tbl_get(other.server_capabilities, "diagnosticProvider", "identifier")
    pulls[other] = pulls[other] or others.ask(other, "textDocument/diagnostic", params, buf)
    local reply = pulls[other]
    if others.was_cancelled(other, reply) then
      pulls[other] = nil
      return nil, false
    end
    return reply.result and reply.result.items, reply.done
  end
  local publisher = listen(other)
  local published = publisher.files[buf]
  if published and published.version == version_of(buf) then
    return published.diagnostics, published.time >= since and others.now() - published.time >= SETTLE_MS
  end
  return nil, publisher.silent == true
end

---@async
---@param params { uri: string, timeoutMs: integer, dependent?: boolean }
---@return { checked: boolean, diagnostics: lsp.Diagnostic[] }
function M.serve(params)
  local deadline = others.now() + params.timeoutMs
  local since = params.dependent and others.now() or 0
  local answer = { checked = false, diagnostics = {} }
  local buf = require("lsp-agent.serve.unseen").load(params.uri)
  if not buf then
    return answer
  end
  local version, pulls, verdicts = version_of(buf), {}, {}
  local function text_changed()
    return not vim.api.nvim_buf_is_loaded(buf) or version_of(buf) ~= version
  end
  others.wait_until(deadline, function()
    if text_changed() then
      return true
    end
    local all_final = true
    for _, other in ipairs(others.clients(buf)) do
      local verdict, final = verdict_of(other, buf, pulls, since)
      verdicts[other], all_final = verdict, all_final and final
    end
    return all_final
  end)
  if text_changed() then
    return answer
  end
  for _, other in ipairs(others.clients(buf)) do
    local import = require("lsp-agent.positions").importer(other.offset_encoding)
    for _, diagnostic in ipairs(client.without_nulls(vim.deepcopy(verdicts[other] or {}))) do
      diagnostic.range = import(params.uri, diagnostic.range)
      diagnostic.source = diagnostic.source or other.name
      table.insert(answer.diagnostics, diagnostic)
    end
    if verdicts[other] then
      answer.checked = true
    elseif other.initialized and not pulls[other] and not next(listen(other).files) then
      listen(other).silent = true
    end
  end
  return answer
end

return M
