-- Where two texts differ, by lines and by words.

local M = {}

local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated

local MAX_WORD_BYTES = 20000
local MIN_SHARED = 0.3 -- With less of the shorter side in common, marked words are only noise.

---@class lspagent.Difference
---@field old integer Where it begins on each side, from 0.
---@field new integer
---@field removed string[]
---@field added string[]

---@alias lspagent.Span [integer, integer, string] Bytes of a line, from 0 and without the last, and their group.

---@param before string[]
---@param after string[]
---@return lspagent.Difference[]
function M.lines(before, after)
  local function joined(lines)
    return table.concat(lines, "\n") .. (lines[1] and "\n" or "")
  end
  return vim.tbl_map(function(hunk)
    local old, old_count, new, new_count = unpack(hunk)
    old, new = old - math.min(old_count, 1), new - math.min(new_count, 1)
    return {
      old = old,
      new = new,
      removed = vim.list_slice(before, old + 1, old + old_count),
      added = vim.list_slice(after, new + 1, new + new_count),
    }
  end, diff(joined(before), joined(after), { result_type = "indices" }) --[[@as integer[][] ]])
end

---@param lines string[]
---@param changes { row: integer, count: integer, lines: string[] }[] In order. Each replaces `count` lines at `row`.
---@return string[] replaced
---@return integer[] rows Where each change begins in it, from 0.
function M.replace(lines, changes)
  local replaced, rows, done = {}, {}, 0
  for index, change in ipairs(changes) do
    vim.list_extend(replaced, lines, done + 1, math.min(change.row, #lines))
    rows[index], done = #replaced, math.max(done, change.row + change.count)
    vim.list_extend(replaced, change.lines)
  end
  return vim.list_extend(replaced, lines, done + 1), rows
end

---@param lines string[]
---@return string[] words Each run of letters or of spaces, and each other character.
---@return [integer, integer][] places The line of each, from 1, and its first byte, from 0.
local function words_of(lines)
  local words, places = {}, {}
  for row, line in ipairs(lines) do
    local start = 1
    while start <= #line do
      local word = line:match("^[%w_\128-\255]+", start)
        or line:match("^[ \t]+", start)
        or line:sub(start, start)
      words[#words + 1], places[#places + 1], start =
        word:gsub("[%z\n]", " "), { row, start - 1 }, start + #word
    end
  end
  return words, places
end

---@param spans table<integer, lspagent.Span[]>
---@param place [integer, integer]
---@param length integer
---@param group string
local function add_span(spans, place, length, group)
  local line = spans[place[1]] or {}
  local last = line[#line]
  if last and last[2] == place[2] then
    last[2] = place[2] + length
  else
    table.insert(line, { place[2], place[2] + length, group })
  end
  spans[place[1]] = line
end

---@param removed string[]
---@param added string[]
---@return { Removed: table<integer, lspagent.Span[]>, Added: table<integer, lspagent.Span[]> } # By line, from 1.
function M.words(removed, added)
  local none = { Removed = {}, Added = {} }
  local old_size, new_size = #table.concat(removed), #table.concat(added)
  if old_size == 0 or new_size == 0 or old_size + new_size > MAX_WORD_BYTES then
    return none
  end
  local old, old_places = words_of(removed)
  local new, new_places = words_of(added)
  local spans, shared = { Removed = {}, Added = {} }, old_size
  for _, hunk in ipairs(M.lines(old, new)) do
    for index, word in ipairs(hunk.removed) do
      add_span(spans.Removed, old_places[hunk.old + index], #word, "LspAgentRemovedWord")
      shared = shared - #word
    end
    for index, word in ipairs(hunk.added) do
      add_span(spans.Added, new_places[hunk.new + index], #word, "LspAgentAddedWord")
    end
  end
  return shared >= MIN_SHARED * math.min(old_size, new_size) and spans or none
end

return M
