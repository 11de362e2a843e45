-- Shows a waiting edit in the file that it would change, and lends the user's buffers the keys to answer.

local buffers = require("lsp-agent.buffers")
local conversations = require("lsp-agent.conversations")
local questions = require("lsp-agent.questions")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.preview")
local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated

local shown = {} ---@type table<integer, fun()> Gives back each buffer's keys.

---@param buf integer
---@param actions table<string, function>
local function lend_keys(buf, actions)
  shown[buf] = shown[buf] or require("lsp-agent.keys").borrow(buf, actions)
end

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
  local function joined(lines)
    return table.concat(lines, "\n") .. "\n"
  end
  local hunks = diff(joined(before), joined(after), { result_type = "indices" }) --[[@as integer[][] ]]
  for index, hunk in ipairs(hunks) do
    local old_start, old_count, new_start, new_count = unpack(hunk)
    require("lsp-agent.marks").draw(buf, NAMESPACE, {
      row = old_count == 0 and old_start or old_start - 1,
      count = old_count,
      group = "LspAgentRemoved",
      lines = vim.list_slice(after, new_start, new_start + new_count - 1),
      lines_group = "LspAgentAdded",
      lines_above = false,
      hint = index == 1 and require("lsp-agent.keys").hints({ { "allow", "allow" }, { "deny", "deny" } })
        or nil,
    })
  end
  vim.b[buf].lsp_agent_question = question.id
  lend_keys(buf, questions.key_actions())
end

function M.draw()
  for buf, give_back in pairs(shown) do
    give_back()
    if api.nvim_buf_is_valid(buf) then
      api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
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
          show(buf, question, before, text.lines(file.after))
        end
      end
    end
  end
  local current = api.nvim_get_current_buf()
  local is_ours = vim.startswith(api.nvim_buf_get_name(current), "agent://") or vim.b.lsp_agent_question
  if questions.all()[1] and not is_ours then
    -- The keys answer only a question in view: the user may press them for something else.
    local in_view = questions.of(state.front) and require("lsp-agent.chat.panel").is_open()
    lend_keys(current, in_view and questions.key_actions() or { question = questions.show })
  end
end

return M
