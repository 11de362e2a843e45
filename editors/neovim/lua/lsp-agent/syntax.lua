-- Syntax colours for lines that are in no buffer: from tree-sitter if there is a parser, or else from 'syntax'.

local api = vim.api

local M = {}

local MAX_LINES, MAX_COLUMNS, MAX_CACHED = 20000, 300, 5000
local MAX_NEW_ROWS = 400 -- For one call, since typing waits for it.
local NOT_COLOURS = { spell = true, nospell = true, conceal = true, none = true }

local cache, cached = {}, 0 ---@type table<string, lspagent.Span[]>, integer By file type and line.

---@param filetype string
---@param lines string[]
---@param rows integer[]
---@return table<integer, lspagent.Span[]>?
local function from_parser(filetype, lines, rows)
  local language = vim.treesitter.language.get_lang(filetype)
  local query = language
    and vim.treesitter.language.add(language)
    and vim.treesitter.query.get(language, "highlights")
  if not (language and query) then
    return nil
  end
  local source, found = table.concat(lines, "\n"), {}
  local root = assert(vim.treesitter.get_string_parser(source, language):parse())[1]:root()
  for _, row in ipairs(rows) do
    found[row] = {}
    for id, node in query:iter_captures(root, source, row - 1, row) do
      local name, top, first, bottom, last = query.captures[id], node:range()
      if not NOT_COLOURS[name] and not vim.startswith(name, "_") and top < row and bottom >= row - 1 then
        local group = ("@%s.%s"):format(name, language)
        table.insert(
          found[row],
          { top < row - 1 and 0 or first, bottom >= row and #lines[row] or last, group }
        )
      end
    end
  end
  return found
end

---@param filetype string
---@param lines string[]
---@param rows integer[]
---@return table<integer, lspagent.Span[]>
local function from_syntax(filetype, lines, rows)
  local buf, found = require("lsp-agent.windows").scratch(nil, lines), {}
  api.nvim_buf_call(buf, function()
    vim.bo.syntax = filetype
    for _, row in ipairs(rows) do
      local spans, previous = {}, 0
      for column = 1, math.min(#lines[row], MAX_COLUMNS) do
        local id = vim.fn.synID(row, column, 1)
        if id ~= 0 and id == previous then
          spans[#spans][2] = column
        elseif id ~= 0 then
          table.insert(spans, { column - 1, column, vim.fn.synIDattr(id, "name") })
        end
        previous = id
      end
      found[row] = spans
    end
  end)
  api.nvim_buf_delete(buf, { force = true })
  return found
end

---@param filetype string
---@param lines string[] The whole text, as far as it is known.
---@param rows integer[] The lines to colour, from 1 and in order. Of very many, the last are left plain.
---@return table<integer, lspagent.Span[]> # By row.
function M.spans(filetype, lines, rows)
  if cached > MAX_CACHED then
    cache, cached = {}, 0
  end
  local function key(row)
    return filetype .. "\n" .. lines[row]
  end
  local missing = vim.tbl_filter(function(row)
    return not cache[key(row)]
  end, rows)
  missing = vim.list_slice(missing, 1, MAX_NEW_ROWS)
  local fresh = {}
  if missing[1] and filetype ~= "" and #lines <= MAX_LINES then
    local ok, parsed = pcall(from_parser, filetype, lines, missing) -- A query may not suit the parser's version.
    fresh = ok and parsed or from_syntax(filetype, lines, missing)
  end
  for row, spans in pairs(fresh) do
    cache[key(row)], cached = spans, cached + 1
  end
  local found = {}
  for _, row in ipairs(rows) do
    found[row] = fresh[row] or cache[key(row)]
  end
  return found
end

---Cut a line where its colours change. Tabs become spaces, and control characters are spelled out.
---@param line string
---@param tabstop integer
---@param base? string The group under all of it.
---@param ... lspagent.Span[]? Each lies over those before it.
---@return [string, string[]][] chunks
function M.chunks(line, tabstop, base, ...)
  local spans, edges = {}, { [#line] = true }
  for index = 1, select("#", ...) do
    for _, span in ipairs(select(index, ...) or {}) do
      table.insert(spans, span)
      edges[math.min(span[1], #line)], edges[math.min(span[2], #line)] = true, true
    end
  end
  local stops = vim.tbl_keys(edges)
  table.sort(stops)
  local chunks, start = {}, 0
  for _, stop in ipairs(stops) do
    local is_within_character = line:find("^[\128-\191]", stop + 1)
    if stop > start and not is_within_character then
      local groups = { base }
      for _, span in ipairs(spans) do
        groups[#groups + 1] = span[1] <= start and start < span[2] and span[3] or nil
      end
      local piece = line
        :sub(start + 1, stop)
        :gsub("\t", (" "):rep(tabstop))
        :gsub("[%z\1-\31]", function(control)
          return "^" .. string.char(control:byte() + 64)
        end)
      table.insert(chunks, { piece, groups })
      start = stop
    end
  end
  return chunks
end

return M
