-- Serves `lspAgent/navigate`: definitions, references, symbols and renames from the other servers.

local client = require("lsp-agent.client")
local others = require("lsp-agent.serve.others")
local positions = require("lsp-agent.positions")
local unseen = require("lsp-agent.serve.unseen")

local M = {}

local TIMEOUT_MS = 10000

local METHODS = {
  definition = "textDocument/definition",
  references = "textDocument/references",
  symbols = "textDocument/documentSymbol",
  rename = "textDocument/rename",
}

---@class lspagent.Navigate
---@field operation "definition"|"references"|"symbols"|"rename"
---@field uri? string
---@field position? lsp.Position
---@field query? string
---@field newName? string

---@param message string
local function failure(message)
  return nil, vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.InternalError, message)
end

---@param params lspagent.Navigate
---@param buf? integer
---@param other vim.lsp.Client
---@return table
local function params_for(params, buf, other)
  if not buf then
    return { query = params.query or "" }
  end
  local position = params.position
  if position then
    local line = vim.api.nvim_buf_get_lines(buf, position.line, position.line + 1, false)[1] or ""
    position = positions.convert(position, line, client.ENCODING, other.offset_encoding)
  end
  return {
    textDocument = { uri = vim.uri_from_bufnr(buf) },
    position = position,
    newName = params.newName,
    context = params.operation == "references" and { includeDeclaration = true } or nil,
  }
end

---Every shape that these requests may be answered in, as plain locations.
---@param result table
---@param uri? string
---@param import fun(uri: string, range: lsp.Range): lsp.Range
---@return { uri: string, range: lsp.Range, name: string?, fullRange: lsp.Range? }[]
local function locations_of(result, uri, import)
  local top = { line = 0, character = 0 }
  local locations = {}
  local function collect(items, container)
    for _, item in ipairs(items) do
      local place = item.location or item
      local where = place.uri or place.targetUri or assert(uri)
      local range = place.targetSelectionRange or place.selectionRange or place.range
      local outer = container or (uri and item.containerName)
      local name = type(outer) == "string" and outer ~= "" and outer .. "." .. item.name or item.name
      range = range and import(where, range) or { start = top, ["end"] = top }
      local whole = item.name and place.range and import(where, place.range)
      table.insert(locations, { uri = where, range = range, name = name, fullRange = whole })
      collect(item.children or {}, name)
    end
  end
  collect(vim.islist(result) and result or { result })
  return locations
end

---@param edit lsp.WorkspaceEdit
---@param import fun(uri: string, range: lsp.Range): lsp.Range
local function changes_of(edit, import)
  local changes = vim.empty_dict()
  local function add(uri, edits)
    changes[uri] = changes[uri] or {}
    for _, one in ipairs(edits) do
      table.insert(changes[uri], { range = import(uri, one.range), newText = one.newText })
    end
  end
  for _, change in ipairs(edit.documentChanges or {}) do
    if change.kind then
      return failure("This rename would also create, move or delete files, so it cannot be done this way.")
    end
    add(change.textDocument.uri, change.edits)
  end
  for uri, edits in pairs(not edit.documentChanges and edit.changes or {}) do
    add(uri, edits)
  end
  return { changes = changes }
end

---@async
---@param params lspagent.Navigate
---@return table? result
---@return lsp.ResponseError? error
function M.serve(params)
  local deadline = others.now() + TIMEOUT_MS
  local buf = params.uri and unseen.load(params.uri)
  if params.uri and not buf then
    return failure("Neovim cannot open that file.")
  end
  unseen.refresh_all()
  local method = buf and METHODS[params.operation] or "workspace/symbol"
  others.wait_until(deadline, function()
    return vim.iter(others.clients(buf)):all(function(other)
      return other.initialized
    end)
  end)

  local problem, answered, locations = nil, false, {}
  for _, other in ipairs(others.clients(buf)) do
    if
      other.initialized and other:supports_method(method --[[@as any]], buf)
    then
      local reply = others.ask(other, method, params_for(params, buf, other), buf)
      others.wait_until(deadline, function()
        return reply.done
      end)
      local import = positions.importer(other.offset_encoding)
      if not reply.done or reply.error then
        problem = ("%s: %s"):format(other.name, reply.error and reply.error.message or "no answer in time")
      elseif params.operation == "rename" then
        if reply.result then
          return changes_of(reply.result, import)
        end
        problem = other.name .. " found nothing to rename there."
      else
        answered = true
        vim.list_extend(locations, locations_of(reply.result or {}, params.uri, import))
      end
      if buf and #locations > 0 then
        break -- A second server for the same file would only repeat them.
      end
    end
  end
  if answered then
    return { locations = locations }
  end
  return failure(problem or ("No language server in Neovim offers %s here."):format(params.operation))
end

return M
