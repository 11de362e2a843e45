-- Lays files out in two columns, before and after. A long line wraps within its column, so nothing is hidden.

local differences = require("lsp-agent.differences")
local syntax = require("lsp-agent.syntax")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local MUTED = "LspAgentMuted"
local TABSTOP = 4
local MAX_COLOURED = 1500 -- Lines of all files.
local SIDES = {
  { lines = "removed", start = "old", name = "Removed", sign = "-" },
  { lines = "added", start = "new", name = "Added", sign = "+" },
}

---@alias lspagent.DiffCell [string, string[]][] Text and its highlight groups.

---@class lspagent.DiffRow
---@field chunks lspagent.DiffCell
---@field file? lspagent.DiffFile
---@field part? lspagent.DiffPart
---@field line? integer In the file as it is now, from 1.

---@param chunks lspagent.DiffCell
---@param width integer
---@param fill? string
---@return lspagent.DiffCell[] # Each exactly that wide.
local function wrap(chunks, width, fill)
  local cells, room = { {} }, width
  local function pad()
    table.insert(cells[#cells], { (" "):rep(math.max(room, 0)), { fill } })
  end
  for _, chunk in ipairs(chunks) do
    local fits = api.nvim_strwidth(chunk[1]) <= room
    for piece in chunk[1]:gmatch(fits and ".+" or ".[\128-\191]*") do
      local needs = piece:find("[\128-\255]") and api.nvim_strwidth(piece) or #piece
      if needs > room then
        pad()
        cells[#cells + 1], room = {}, width
      end
      local cell = cells[#cells]
      if cell[1] and cell[#cell][2] == chunk[2] then
        cell[#cell][1] = cell[#cell][1] .. piece
      else
        table.insert(cell, { piece, chunk[2] })
      end
      room = room - needs
    end
  end
  pad()
  return cells
end

---@param file lspagent.DiffFile
---@param side table
---@param most integer
---@return table<integer, lspagent.Span[]> colours By line, from 1.
---@return integer count
local function colours_of(file, side, most)
  local lines, rows = file[side.start] and vim.list_slice(file[side.start]) or {}, {}
  for _, part in ipairs(file.parts) do
    for index, line in ipairs(part[side.lines]) do
      local row = part[side.start] + index
      for unknown = #lines + 1, row do
        lines[unknown] = ""
      end
      lines[row], rows[#rows + 1] = line, #rows < most and row or nil
    end
  end
  return syntax.spans(vim.filetype.match({ filename = file.path }) or "", lines, rows), #rows
end

---@param file lspagent.DiffFile
---@param width integer
---@return lspagent.DiffCell[]
local function heading(file, width)
  local added, removed, fill = 0, 0, "LspAgentDiffFile"
  for _, part in ipairs(file.parts) do
    if not part.same then
      added, removed = added + #part.added, removed + #part.removed
    end
  end
  return wrap({
    { " " .. text.short_path(file.path), { fill, "LspAgentUser" } },
    { ("  +%d"):format(added), { fill, "LspAgentAddedSign" } },
    { (" −%d  "):format(removed), { fill, "LspAgentRemovedSign" } },
    { text.one_line(file.remark), { fill, "LspAgentQuestion" } },
  }, width, fill)
end

---@param rows lspagent.DiffRow[]
---@param file lspagent.DiffFile
---@param part lspagent.DiffPart
---@param layout { digits: integer, width: integer, colours: table<integer, lspagent.Span[]>[] }
local function add_part(rows, file, part, layout)
  local words = not part.same and differences.words(part.removed, part.added) or { Removed = {}, Added = {} }
  local blank = { { (" "):rep(layout.digits + 1 + layout.width), {} } }
  for index = 1, math.max(#part.removed, #part.added) do
    local columns = {}
    for column, side in ipairs(SIDES) do
      local line, number = part[side.lines][index], part[side.start] + index
      local group = not part.same and "LspAgent" .. side.name or nil
      local colours = layout.colours[column][number]
      columns[column] = line
          and wrap(syntax.chunks(line, TABSTOP, group, colours, words[side.name][index]), layout.width, group)
        or {}
      for place, cell in ipairs(columns[column]) do
        local margin = ("%" .. layout.digits .. "s"):format(place == 1 and number or "")
        local sign = group and place == 1 and side.sign or " "
        table.insert(cell, 1, { margin .. sign, group and { group, group .. "Sign" } or { "LineNr" } })
      end
    end
    for place = 1, math.max(#columns[1], #columns[2]) do
      local chunks = vim.list_extend({}, columns[1][place] or blank)
      table.insert(chunks, { "│", { "WinSeparator" } })
      vim.list_extend(chunks, columns[2][place] or {})
      local line = part.new + math.max(math.min(index, #part.added), 1)
      table.insert(rows, { chunks = chunks, file = file, part = part, line = line })
    end
  end
end

---@param files lspagent.DiffFile[]
---@param width integer
---@return lspagent.DiffRow[]
function M.rows(files, width)
  local rows, allowance, highest = {}, MAX_COLOURED, 99
  for _, file in ipairs(files) do
    for _, part in ipairs(file.parts) do
      highest = math.max(highest, part.old + #part.removed, part.new + #part.added)
    end
  end
  local digits = #tostring(highest)
  for _, file in ipairs(files) do
    rows[#rows + 1] = rows[1] and { chunks = {} } or nil
    for _, cell in ipairs(heading(file, width)) do
      table.insert(rows, { chunks = cell, file = file })
    end
    local layout =
      { digits = digits, width = math.max(math.floor((width - 1) / 2) - digits - 1, 2), colours = {} }
    for column, side in ipairs(SIDES) do
      local colours, count = colours_of(file, side, allowance)
      layout.colours[column], allowance = colours, allowance - count
    end
    for _, part in ipairs(file.parts) do
      if part.note then
        table.insert(
          rows,
          { chunks = { { " " .. text.one_line(part.note), { MUTED } } }, file = file, part = part }
        )
      else
        add_part(rows, file, part, layout)
      end
    end
  end
  return rows
end

return M
