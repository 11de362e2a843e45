-- A Markdown table, aligned by screen cells and made to fit the window.

local M = {}

local width_of = vim.api.nvim_strwidth

local MUTED, HEADING = "LspAgentMuted", "@markup.strong"
local GAP = " │ "
local MIN_COLUMN = 10 -- Below this, wrapped cells are harder to read than a list.
local SPANS = {
  { "^(`+)(.-)%1", "@markup.raw" },
  { "^(%*%*)(%S.-)%*%*", "@markup.strong" },
  { "^(~~)(%S.-)~~", "@markup.strikethrough" },
  { "^(%*)(%a[^*]-%a)%*%f[%W]", "@markup.italic" },
}

---@class lspagent.Cell
---@field chunks lspagent.Chunk[]
---@field width integer

---@param line string
---@return string[]
local function split(line)
  local inner = vim.trim(line):gsub("\t", " "):gsub("%c", ""):gsub("\\|", "\1"):gsub("^|", ""):gsub("|$", "")
  return vim.tbl_map(function(cell)
    return (vim.trim(cell):gsub("\1", "|"))
  end, vim.split(inner, "|", { plain = true }))
end

---@param lines string[]
---@param first integer
---@return integer? # Nil unless a table begins at `first`.
function M.last_line(lines, first)
  local rule = lines[first + 1]
  if
    not (rule and rule:find("^[%s|:-]+$") and rule:find("|") and rule:find("-") and lines[first]:find("|"))
  then
    return nil
  elseif #split(rule) ~= #split(lines[first]) then
    return nil
  end
  local last = first + 1
  while (lines[last + 1] or ""):find("|") and not require("lsp-agent.text").fence_after(lines[last + 1]) do
    last = last + 1
  end
  return last
end

---Markup becomes highlights, since concealed text would take room in one row and not in the next.
---@param source string
---@param group? string
---@return lspagent.Cell
local function cell_of(source, group)
  local cell = { chunks = {}, width = 0 }
  source = source:gsub("<br ?/?>", " ")
  while source ~= "" do
    local taken, piece, style = nil, nil, group
    for _, span in ipairs(SPANS) do
      local _, stop, _, inner = source:find(span[1])
      if stop and inner ~= "" then
        taken, piece, style = stop, inner, span[2]
        break
      end
    end
    piece = piece or source:match("^\\(%p)")
    taken = taken or piece and 2
    piece = piece or source:match("^.[^`*~\\]*")
    table.insert(cell.chunks, { piece, style })
    cell.width, source = cell.width + width_of(piece), source:sub((taken or #piece) + 1)
  end
  return cell
end

---@param cell lspagent.Cell
---@param width integer At least 2, for a wide character.
---@return lspagent.Cell[] lines Broken at spaces, and within a word only if that is too long.
local function wrap(cell, width)
  if cell.width <= width then
    return { cell }
  end
  local lines, space = { { chunks = {}, width = 0 } }, ""
  local function put(piece, group)
    local line, needs = lines[#lines], width_of(piece)
    if line.width > 0 and line.width + #space + needs > width then
      line = { chunks = {}, width = 0 }
      table.insert(lines, line)
    end
    piece = line.width > 0 and space .. piece or piece
    table.insert(line.chunks, { piece, group })
    line.width, space = line.width + width_of(piece), ""
  end
  for _, chunk in ipairs(cell.chunks) do
    for word, after in chunk[1]:gmatch("([^ ]*)( *)") do
      if word ~= "" then
        for _, piece in ipairs(width_of(word) > width and vim.fn.split(word, "\\zs") or { word }) do
          put(piece, chunk[2])
        end
      end
      space = after ~= "" and " " or space
    end
  end
  return lines
end

---@param rows lspagent.Cell[][]
---@param room integer
---@return integer[]? widths Narrow columns stay whole, and the wide ones share the rest. Nil if they cannot fit.
local function column_widths(rows, room)
  local widths, order = {}, {}
  for column in ipairs(rows[1]) do
    widths[column], order[column] = 1, column
    for _, row in ipairs(rows) do
      widths[column] = math.max(widths[column], row[column].width)
    end
  end
  table.sort(order, function(one, other)
    return widths[one] < widths[other] or widths[one] == widths[other] and one < other
  end)
  room = room - (#widths - 1) * width_of(GAP)
  for place, column in ipairs(order) do
    local share = math.floor(room / (#order - place + 1))
    if share < math.min(widths[column], MIN_COLUMN) then
      return nil
    end
    widths[column] = math.min(widths[column], share)
    room = room - widths[column]
  end
  return widths
end

---@param row lspagent.Cell[]
---@param widths integer[]
---@param rule string[] The cells of the line below the header, which say how each column is aligned.
---@return lspagent.Chunk[][]
local function row_lines(row, widths, rule)
  local wrapped, height, lines = {}, 1, {}
  for column, cell in ipairs(row) do
    wrapped[column] = wrap(cell, widths[column])
    height = math.max(height, #wrapped[column])
  end
  for index = 1, height do
    lines[index] = {}
    for column, width in ipairs(widths) do
      local part = wrapped[column][index] or { chunks = {}, width = 0 }
      local spare = width - part.width
      local before = rule[column]:find("^:.*:$") and math.floor(spare / 2)
        or rule[column]:find(":$") and spare
        or 0
      table.insert(lines[index], { (" "):rep(before) })
      vim.list_extend(lines[index], part.chunks)
      if column < #widths then
        table.insert(lines[index], { (" "):rep(spare - before) .. GAP, MUTED })
      end
    end
  end
  return lines
end

---@param rows lspagent.Cell[][]
---@return lspagent.Chunk[][] # Each row as a list of "heading: value".
local function as_records(rows)
  local lines = {}
  for index = math.min(2, #rows), #rows do
    for column, cell in ipairs(rows[index]) do
      local line = { { column == 1 and "• " or "  ", MUTED }, unpack(rows[1][column].chunks) }
      table.insert(
        lines,
        index == 1 and line or vim.list_extend(line, { { ": ", MUTED }, unpack(cell.chunks) })
      )
    end
  end
  return lines
end

---@param source string[]
---@param room integer
---@return lspagent.Chunk[][]
local function lay_out(source, room)
  local rule, texts, columns = split(table.remove(source, 2)), vim.tbl_map(split, source), 0
  for _, cells in ipairs(texts) do
    columns = math.max(columns, #cells) -- Markdown drops cells beyond the header's, but they may be all of the answer.
  end
  local rows = {}
  for index, cells in ipairs(texts) do
    rows[index] = {}
    for column = 1, columns do
      rows[index][column], rule[column] =
        cell_of(cells[column] or "", index == 1 and HEADING or nil), rule[column] or ""
    end
  end
  local widths = column_widths(rows, room)
  if not widths then
    return as_records(rows)
  end
  local lines = {}
  for index, row in ipairs(rows) do
    vim.list_extend(lines, row_lines(row, widths, rule))
    if index == 1 then
      local dashes = vim.tbl_map(function(width)
        return ("─"):rep(width)
      end, widths)
      table.insert(lines, { { table.concat(dashes, "─┼─"), MUTED } })
    end
  end
  return lines
end

-- A reply is drawn again for each piece that streams in, with the tables that it has finished.
local cache = setmetatable({}, { __mode = "v" }) ---@type table<string, lspagent.Chunk[][]>

---@param page lspagent.Page
---@param source string[] The table's lines.
---@param width integer
function M.draw(page, source, width)
  local key = width .. "\n" .. table.concat(source, "\n")
  local lines = cache[key] or lay_out(source, width)
  cache[key] = lines
  for _, chunks in ipairs(lines) do
    page:add(chunks)
  end
end

return M
