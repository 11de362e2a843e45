-- A question in the chat: what it would allow, and the keys that answer it.

local Page = require("lsp-agent.page")
local calls = require("lsp-agent.chat.calls")
local text = require("lsp-agent.text")

local M = {}

local MUTED = "LspAgentMuted"
local ROWS_FOR_CONTEXT = 20

---@param page lspagent.Page
---@param question lspagent.QuestionEvent
---@param context integer Unchanged lines around each change of a diff.
---@param width? integer
function M.add_detail(page, question, context, width)
  if question.kind == "plan" then
    require("lsp-agent.chat.markdown").draw(page, question.detail, width or 60)
  elseif question.kind == "edit" then
    local path = #question.files == 1 and question.files[1].path or nil
    local options = { path = path, context = context, syntax = width ~= nil }
    require("lsp-agent.chat.diff").draw(page, question.detail, options)
  else
    for index, line in ipairs(text.lines(question.detail)) do
      page:add({ { question.kind ~= "command" and "  " or index == 1 and "  $ " or "    ", MUTED }, { line } })
    end
  end
end

---@param page lspagent.Page
---@param question lspagent.QuestionEvent
---@param room lspagent.Room
---@param is_tall boolean It does not fit the window, so the keys also go above the detail.
local function add_waiting(page, question, room, is_tall)
  local function add_keys()
    for _, chunks in ipairs(require("lsp-agent.choices").lines(question, room.width - 2)) do
      page:add({ { "  " }, unpack(chunks) })
    end
  end
  local place = question.header ~= "" and "  " .. text.one_line(question.header) or ""
  page:add({
    { "? " .. text.one_line(question.title), "LspAgentQuestion" },
    { place, "LspAgentKey" },
    { is_tall and "  ↓ more below" or "", MUTED },
  })
  page:add_lines(text.lines(question.reason), "  ", MUTED)
  if require("lsp-agent.proposal").amended(question) then
    page:add({ { "  You have amended this. Your version goes with the answer.", "LspAgentWarning" } })
  end
  if is_tall then
    add_keys()
  end
  M.add_detail(page, question, room.height < ROWS_FOR_CONTEXT and 1 or 3, room.width)
  for _, edit in ipairs(question.upcoming) do
    local counts = calls.counts(("  +%d −%d"):format(edit.added, edit.removed), MUTED)
    page:add({ { "  Next: " .. text.short_path(edit.path), MUTED }, unpack(counts) })
    require("lsp-agent.chat.diff").draw(page, edit.diff, { path = edit.path, context = 0, syntax = true })
    if edit.omitted > 0 then
      page:add({ { "    … " .. text.count(edit.omitted, "more line"), MUTED } })
    end
  end
  add_keys()
end

---@param page lspagent.Page
---@param block lspagent.Block
---@param room lspagent.Room
function M.draw(page, block, room)
  local question = block.event --[[@as lspagent.QuestionEvent]]
  local answer = block.answer
  if answer then -- It belongs to no call.
    page:add({ calls.arrow(block.unfolded), { text.one_line(question.title), MUTED } })
    if block.unfolded then
      M.add_detail(page, question, 3, room.width)
    end
    page:add_lines(text.lines(answer.summary), "    → ", "LspAgentUser")
  elseif question.options[1] then
    require("lsp-agent.options").draw(page, question)
  elseif select(2, question.detail:gsub("\n", "")) > 4 * room.height then -- No need to measure it.
    add_waiting(page, question, room, true)
  else
    local trial = Page.new()
    add_waiting(trial, question, room, false)
    add_waiting(page, question, room, trial:rows(room.width) >= room.height)
  end
end

return M
