-- A unified diff as numbered, coloured lines, each of which links to its place in the file.

local text = require("lsp-agent.text")

local M = {}

local MUTED = "LspAgentMuted"
local FILLS = { ["+"] = "LspAgentAdded", ["-"] = "LspAgentRemoved" }

---@class lspagent.ChatDiffRow
---@field text string
---@field sign? string Nil for a line outside the hunks.
---@field number? integer In the old text for a removed line, and otherwise in the new one.
---@field line? integer Its place in the new text.
---@field words? lspagent.Span[] Those that differ.
---@field colours? lspagent.Span[]

---@param diff string
---@return lspagent.ChatDiffRow[]
local function parse(diff)
  local rows, old, new, old_left, new_left = {}, 0, 0, 0, 0
  for _, line in ipairs(text.lines(diff)) do
    local sign = line == "" and " " or line:sub(1, 1)
    local old_start, old_count, new_start, new_count = line:match("^@@ %-(%d+),?(%d*) %+(%d+),?(%d*) @@")
    if old_start then
      old, new = assert(tonumber(old_start)), assert(tonumber(new_start))
      old_left, new_left = tonumber(old_count) or 1, tonumber(new_count) or 1
    elseif old_left + new_left > 0 and (FILLS[sign] or sign == " ") then
      table.insert(rows, { text = line:sub(2), sign = sign, number = sign == "-" and old or new, line = new })
      if sign ~= "+" then
        old, old_left = old + 1, old_left - 1
      end
      if sign ~= "-" then
        new, new_left = new + 1, new_left - 1
      end
    else
      table.insert(rows, { text = line })
    end
  end
  return rows
end

---@param rows lspagent.ChatDiffRow[]
local function mark_words(rows)
  local index = 1
  ---@param sign string
  ---@return string[] # The texts of the rows with that sign, from `index` on.
  local function take(sign)
    local texts = {}
    while rows[index] and rows[index].sign == sign do
      texts[#texts + 1], index = rows[index].text, index + 1
    end
    return texts
  end
  while rows[index] do
    local first, removed = index, take("-")
    local words = require("lsp-agent.differences").words(removed, take("+"))
    for place = 1, index - first do
      rows[first + place - 1].words = words.Removed[place] or words.Added[place - #removed]
    end
    index = math.max(index, first + 1)
  end
end

---@param rows lspagent.ChatDiffRow[]
---@param path string
local function colour_added(rows, path)
  local new, texts, added = {}, {}, {}
  for _, row in ipairs(rows) do
    if row.sign == "+" or row.sign == " " then
      new[#new + 1], texts[#texts + 1] = row, row.text
      added[#added + 1] = row.sign == "+" and #new or nil
    end
  end
  local filetype = vim.filetype.match({ filename = path }) or ""
  for index, spans in pairs(require("lsp-agent.syntax").spans(filetype, texts, added)) do
    new[index].colours = spans
  end
end

---@param rows lspagent.ChatDiffRow[]
---@param index integer
---@param context integer
---@return boolean
local function is_near_a_change(rows, index, context)
  for other = math.max(index - context, 1), math.min(index + context, #rows) do
    if FILLS[rows[other].sign] and math.abs(rows[other].line - rows[index].line) <= context then
      return true
    end
  end
  return false
end

---@class lspagent.DiffOptions
---@field context integer How many unchanged lines to show around a change.
---@field path? string The only file. Without it, the diff's own headers name each.
---@field syntax? boolean Colour the added lines of that file. It is too slow for a whole conversation.
---@field width? integer Cut longer lines. Never for a diff that waits for approval.
---@field most? integer Stop after this many lines. Never for one that waits either.

---@param page lspagent.Page
---@param diff string
---@param options lspagent.DiffOptions
---@return integer # How many lines `most` left out.
function M.draw(page, diff, options)
  local rows, digits = parse(diff), 1
  for _, row in ipairs(rows) do
    digits = math.max(digits, #tostring(row.number or 0))
  end
  mark_words(rows)
  if options.syntax and options.path then
    colour_added(rows, options.path)
  end
  local expected ---@type integer? The line that follows the last one drawn.
  local stop = #page.lines + (options.most or math.huge)
  for index, row in ipairs(rows) do
    if #page.lines >= stop and index < #rows - options.context then
      return #rows - index + 1
    elseif not row.sign then
      local is_header = row.text:find("^%-%-%- ") or row.text:find("^%+%+%+ ")
      if not (is_header and options.path) then
        page:add({ { "  " .. row.text, is_header and "LspAgentTool" or MUTED } })
      end
      expected = not is_header and expected or nil
    elseif is_near_a_change(rows, index, options.context) then
      if expected and row.line > expected then
        page:add({ { (" "):rep(digits + 1) .. "⋮", MUTED } })
      end
      expected = row.line + (row.sign == "-" and 0 or 1)
      local shown = options.width and text.cut(row.text, options.width - digits - 4) or row.text
      page:add({
        { ("  %" .. digits .. "d "):format(row.number), not FILLS[row.sign] and MUTED or nil },
        { row.sign .. shown, not FILLS[row.sign] and MUTED or nil },
      }, { fill = FILLS[row.sign], target = options.path and { path = options.path, line = row.line } })
      local offset = #page.lines[#page.lines] - #shown
      page:colour(row.colours, offset, #shown)
      page:colour(row.words, offset, #shown)
    end
  end
  return 0
end

return M
