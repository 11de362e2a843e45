-- Draws changed lines in one of the user's buffers, without touching its text.

local differences = require("lsp-agent.differences")
local syntax = require("lsp-agent.syntax")

local api = vim.api

local M = {}

local MAX_VIRTUAL_LINES, MAX_LINE_BYTES = 200, 1000
local MAX_DETAILED = 200 -- Later hunks of a buffer get no syntax colours or marked words.
-- Both give way to a diagnostic: the highest sign is shown, and the lowest text comes first.
local SIGN_PRIORITY, HINT_PRIORITY = 9, 10000
local LINE_PRIORITY, WORD_PRIORITY = 90, 130 -- Under and over the syntax colours.

---@alias lspagent.Side "Added"|"Removed"

---@class lspagent.Marking
---@field row integer From 0.
---@field count integer How many of the buffer's lines it covers.
---@field lines string[] What stands for them on the other side of the change.
---@field hint? fun(): lspagent.Chunk[] Asked again when the keys' labels change.

local OTHER = { Added = "Removed", Removed = "Added" }

local hints = {} ---@type table<integer, table<integer, table<integer, function>>> By buffer, namespace and extmark.

---@param buf integer
---@param namespace integer
---@param row integer
---@param hint fun(): lspagent.Chunk[]
---@param id? integer
---@return integer id
local function draw_hint(buf, namespace, row, hint, id)
  return api.nvim_buf_set_extmark(buf, namespace, row, 0, {
    id = id,
    virt_text = hint(),
    virt_text_pos = "eol_right_align",
    hl_mode = "combine",
    priority = HINT_PRIORITY,
  })
end

---@param buf integer
---@param lines string[]
---@param side lspagent.Side
---@param colours fun(index: integer): lspagent.Span[]?
---@param words table<integer, lspagent.Span[]>
---@return [string, string|string[]][][]
local function virtual_lines(buf, lines, side, colours, words)
  local group, drawn = "LspAgent" .. side, {}
  for index, line in ipairs(vim.list_slice(lines, 1, MAX_VIRTUAL_LINES)) do
    line = line:sub(1, MAX_LINE_BYTES):gsub("[\r\n]+$", "")
    drawn[index] = syntax.chunks(line, vim.bo[buf].tabstop, group, colours(index), words[index])
    table.insert(drawn[index], { (" "):rep(vim.o.columns), { group } })
  end
  if #lines > #drawn then
    table.insert(drawn, { { ("… and %d more lines"):format(#lines - #drawn), "LspAgentMuted" } })
  end
  return drawn
end

---Lines above the first are out of sight until the window is scrolled to them.
---@param buf integer
---@param count integer
local function show_above_top(buf, count)
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    if vim.fn.line("w0", win) == 1 then
      api.nvim_win_call(win, function()
        vim.fn.winrestview({ topfill = math.min(count, math.floor(vim.fn.winheight(0) / 2)) })
      end)
    end
  end
end

---@param buf integer
---@param namespace integer
---@param side lspagent.Side
---@param marking lspagent.Marking
---@param colours fun(index: integer): lspagent.Span[]?
---@param own string[] The covered lines, if their words are to be compared.
---@return integer id
local function draw_one(buf, namespace, side, marking, colours, own)
  local total = api.nvim_buf_line_count(buf)
  local row = math.min(marking.row, total - 1)
  local last = math.min(row + math.max(marking.count, 1), total) - 1
  local words = side == "Added" and differences.words(marking.lines, own)
    or differences.words(own, marking.lines)
  if #marking.lines > 0 then
    local above = marking.row < total and (side == "Added" or marking.count == 0)
    api.nvim_buf_set_extmark(buf, namespace, above and row or last, 0, {
      virt_lines = virtual_lines(buf, marking.lines, OTHER[side], colours, words[OTHER[side]]),
      virt_lines_above = above,
    })
    if above and row == 0 then
      show_above_top(buf, #marking.lines)
    end
  end
  if marking.count > 0 then
    -- With `line_hl_group`, the marked words' background would be lost.
    local fill =
      { end_row = last + 1, hl_group = "LspAgent" .. side, hl_eol = true, priority = LINE_PRIORITY }
    api.nvim_buf_set_extmark(buf, namespace, row, 0, fill)
  end
  for index, spans in pairs(words[side]) do
    for _, span in ipairs(spans) do
      local options = { end_col = span[2], hl_group = span[3], priority = WORD_PRIORITY }
      api.nvim_buf_set_extmark(buf, namespace, row + index - 1, span[1], options)
    end
  end
  if marking.hint then
    hints[buf][namespace][draw_hint(buf, namespace, row, marking.hint)] = marking.hint
  end
  return api.nvim_buf_set_extmark(buf, namespace, row, 0, {
    end_row = last,
    sign_text = marking.count > 0 and "▎" or "▔",
    sign_hl_group = ("LspAgent%sSign"):format(marking.count > 0 and side or OTHER[side]),
    priority = SIGN_PRIORITY,
  })
end

---@param buf integer
---@param namespace integer
---@param side lspagent.Side Which side of the changes the buffer holds.
---@param markings lspagent.Marking[] In order.
---@return integer[] ids For each, an extmark that spans it and moves with the text.
function M.draw(buf, namespace, side, markings)
  local lines = api.nvim_buf_get_lines(buf, 0, -1, false)
  local other, starts = differences.replace(lines, markings)
  local rows, ids = {}, {}
  for index, marking in ipairs(vim.list_slice(markings, 1, MAX_DETAILED)) do
    for offset = 1, math.min(#marking.lines, MAX_VIRTUAL_LINES) do
      table.insert(rows, starts[index] + offset)
    end
  end
  local colours = syntax.spans(vim.bo[buf].filetype, other, rows)
  hints[buf] = hints[buf] or {}
  hints[buf][namespace] = hints[buf][namespace] or {}
  for index, marking in ipairs(markings) do
    local own = index <= MAX_DETAILED and vim.list_slice(lines, marking.row + 1, marking.row + marking.count)
    ids[index] = draw_one(buf, namespace, side, marking, function(offset)
      return colours[starts[index] + offset]
    end, own or {})
  end
  return ids
end

---@param buf integer
---@param namespace integer
function M.clear(buf, namespace)
  api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  if hints[buf] then
    hints[buf][namespace] = nil
  end
end

local function relabel()
  for buf, namespaces in pairs(hints) do
    hints[buf] = api.nvim_buf_is_loaded(buf) and namespaces or nil
    for namespace, some in pairs(hints[buf] or {}) do
      for id, hint in pairs(some) do
        local row = api.nvim_buf_get_extmark_by_id(buf, namespace, id, {})[1]
        if row and row < api.nvim_buf_line_count(buf) then
          draw_hint(buf, namespace, row, hint, id)
        end
      end
    end
  end
end

api.nvim_create_autocmd("User", {
  group = api.nvim_create_augroup("lsp-agent.marks", {}),
  pattern = "LspAgentKeys",
  callback = relabel,
})

return M
