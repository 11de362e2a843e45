-- Converts between Neovim's byte columns and the positions of language servers.

local ENCODING = require("lsp-agent.client").ENCODING

local M = {}

---@param buf integer
---@param row integer
local function line_of(buf, row)
  return vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1] or ""
end

---@param buf integer
---@param row integer From 0.
---@param byte integer From 0.
---@return lsp.Position
function M.at(buf, row, byte)
  return { line = row, character = vim.str_utfindex(line_of(buf, row), ENCODING, byte, false) }
end

---@param position lsp.Position
---@param line string The text of its line.
---@param from "utf-8"|"utf-16"|"utf-32"
---@param to "utf-8"|"utf-16"|"utf-32"
---@return lsp.Position
function M.convert(position, line, from, to)
  local byte = vim.str_byteindex(line, from, position.character, false)
  return { line = position.line, character = vim.str_utfindex(line, to, byte, false) }
end

---A converter of another server's ranges to our encoding, which reads each file at most once.
---@param encoding "utf-8"|"utf-16"|"utf-32"
---@return fun(uri: string, range: lsp.Range): lsp.Range
function M.importer(encoding)
  local files = vim.defaulttable(function(uri)
    local path = vim.uri_to_fname(uri)
    local buf = require("lsp-agent.buffers").find(path)
    if buf then
      return vim.api.nvim_buf_get_lines(buf, 0, -1, false)
    end
    return vim.fn.filereadable(path) == 1 and vim.fn.readfile(path) or {}
  end)
  return function(uri, range)
    if encoding == ENCODING then
      return range
    end
    return vim.tbl_map(function(position)
      return M.convert(position, files[uri][position.line + 1] or "", encoding, ENCODING)
    end, range)
  end
end

---What Neovim shows on these lines, from every server and linter.
---@param buf integer
---@param range lsp.Range
---@return lsp.Diagnostic[]
function M.diagnostics(buf, range)
  local first, last = range.start.line, range["end"].line
  local found = {}
  for _, diagnostic in ipairs(vim.diagnostic.get(buf)) do
    local end_row = diagnostic.end_lnum or diagnostic.lnum
    if diagnostic.lnum <= last and end_row >= first then
      table.insert(found, {
        range = {
          start = M.at(buf, diagnostic.lnum, diagnostic.col),
          ["end"] = M.at(buf, end_row, diagnostic.end_col or diagnostic.col),
        },
        message = diagnostic.message,
        severity = diagnostic.severity,
        source = diagnostic.source,
        code = diagnostic.code,
        data = vim.tbl_get(diagnostic, "user_data", "lsp", "data"),
      })
    end
  end
  return require("lsp-agent.client").without_nulls(found)
end

return M
