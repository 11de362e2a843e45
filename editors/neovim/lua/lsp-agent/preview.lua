-- Shows a waiting edit in the file that it would change.

local buffers = require("lsp-agent.buffers")
local conversations = require("lsp-agent.conversations")
local marks = require("lsp-agent.marks")
local questions = require("lsp-agent.questions")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.preview")

local shown = {} ---@type table<integer, true> By buffer.

---@return lspagent.QuestionEvent[] # Those that may be drawn in a file. A code action's come first.
local function drawable()
  local inline, in_front = {}, {}
  for _, question in ipairs(questions.all()) do
    if conversations.is_inline(question.conversation) then
      table.insert(inline, question)
    elseif question.conversation == state.front then
      table.insert(in_front, question)
    end
  end
  return vim.list_extend(inline, in_front)
end

---@param buf integer
---@param question lspagent.QuestionEvent
---@param before string[]
---@param after string[]
local function show(buf, question, before, after)
  local markings = vim.tbl_map(function(hunk)
    return { row = hunk.old, count = #hunk.removed, lines = hunk.added }
  end, require("lsp-agent.differences").lines(before, after))
  if markings[1] then
    markings[1].hint = function()
      local place = question.header ~= "" and text.one_line(question.header) .. "  " or ""
      local hints = require("lsp-agent.choices").fitting(question, 28)
      return vim.list_extend({ { place, "LspAgentQuestion" } }, hints)
    end
  end
  marks.draw(buf, NAMESPACE, "Removed", markings)
  shown[buf], vim.b[buf].lsp_agent_question = true, question.id
end

---@param win integer
---@return boolean # Whether some of a waiting edit is among the lines that the window shows.
function M.in_view(win)
  local first, last = { vim.fn.line("w0", win) - 1, 0 }, { vim.fn.line("w$", win) - 1, -1 }
  local found =
    api.nvim_buf_get_extmarks(api.nvim_win_get_buf(win), NAMESPACE, first, last, { overlap = true })
  return vim.iter(found):any(function(extmark)
    return api.nvim_win_call(win, function()
      return vim.fn.foldclosed(extmark[2] + 1) < 0
    end)
  end)
end

function M.draw()
  for buf in pairs(shown) do
    if api.nvim_buf_is_valid(buf) then
      marks.clear(buf, NAMESPACE)
      vim.b[buf].lsp_agent_question = nil
    end
  end
  shown = {}
  for _, question in ipairs(drawable()) do
    for _, file in ipairs(question.files) do
      local buf = file.before and file.after and buffers.find(file.path)
      if buf and not shown[buf] then
        local before = text.lines(file.before)
        -- After the user's own changes, the marks would land on the wrong lines.
        if vim.deep_equal(before, api.nvim_buf_get_lines(buf, 0, -1, false)) then
          show(
            buf,
            question,
            before,
            text.lines(require("lsp-agent.proposal").amended(question) or assert(file.after))
          )
        end
      end
    end
  end
end

return M
