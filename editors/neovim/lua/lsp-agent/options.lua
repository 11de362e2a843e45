-- A question with options: how it looks, and how the user picks among them or types an answer.

local client = require("lsp-agent.client")
local keys = require("lsp-agent.keys")
local text = require("lsp-agent.text")

local M = {}

local MUTED = "LspAgentMuted"

local ticks = {} ---@type table<string, table<integer, boolean?>> By the question's id, then the option's place.

---@param question lspagent.QuestionEvent
---@return table<integer, boolean?>
local function ticks_of(question)
  ticks[question.id] = ticks[question.id] or {}
  return ticks[question.id]
end

---@param question lspagent.QuestionEvent
function M.discard(question)
  ticks[question.id] = nil
end

---@param question lspagent.QuestionEvent
---@return integer[] # From 0, as the server counts.
local function ticked(question)
  local picked = {}
  for index in ipairs(question.options) do
    if ticks_of(question)[index] then
      table.insert(picked, index - 1)
    end
  end
  return picked
end

---@param question lspagent.QuestionEvent
---@param picked integer[]
---@param words? string
local function send(question, picked, words)
  client.execute("answer", {
    id = question.id,
    conversation = question.conversation,
    choice = (#picked > 0 or words) and "allow" or "deny",
    picked = picked,
    feedback = words,
  })
  local panel = require("lsp-agent.chat.panel")
  if panel.block_at_cursor() then
    panel.follow()
  end
end

---@param question lspagent.QuestionEvent
---@param index integer
---@return string
local function box(question, index)
  return not question.multiSelect and "" or ticks_of(question)[index] and "[x] " or "[ ] "
end

---Answer with this option or, where several may be picked, tick or untick it.
---@param question lspagent.QuestionEvent
---@param index integer
function M.pick(question, index)
  if not question.multiSelect then
    return send(question, { index - 1 })
  end
  ticks_of(question)[index] = not ticks_of(question)[index]
  local view = require("lsp-agent.chat.panel").current()
  for _, block in ipairs(view.conversation.blocks) do
    if block.kind == "question" and block.event.id == question.id then
      view:changed(block)
    end
  end
  view:draw()
end

---@param question lspagent.QuestionEvent
function M.type(question)
  vim.ui.input({ prompt = "Your answer: " }, function(words)
    if words and vim.trim(words) ~= "" then
      send(question, ticked(question), words)
    end
  end)
end

---@param question lspagent.QuestionEvent
function M.skip(question)
  send(question, {})
end

---@param question lspagent.QuestionEvent
local function send_ticked(question)
  send(question, ticked(question))
end

---@param question lspagent.QuestionEvent
local function open_picker(question)
  local items = {} ---@type [string, fun(question: lspagent.QuestionEvent)][]
  for index, option in ipairs(question.options) do
    local detail = option.description ~= "" and " · " .. option.description or ""
    local function pick()
      M.pick(question, index)
      if question.multiSelect then
        open_picker(question)
      end
    end
    table.insert(items, { box(question, index) .. option.label .. detail, pick })
  end
  vim.list_extend(items, { { "Type an answer…", M.type } })
  table.insert(items, #ticked(question) > 0 and { "Send these", send_ticked } or { "Skip", M.skip })
  vim.ui.select(items, {
    prompt = text.one_line(question.title),
    kind = "lsp-agent.options",
    format_item = function(item)
      return text.one_line(item[1])
    end,
  }, function(item)
    if item then
      vim.cmd.redraw() -- Or Neovim's own picker is drawn below the previous one.
      item[2](question)
    end
  end)
end

---Send what is ticked, or else open a picker.
---@param question lspagent.QuestionEvent
function M.choose(question)
  (#ticked(question) > 0 and send_ticked or open_picker)(question)
end

---@param page lspagent.Page
---@param question lspagent.QuestionEvent
function M.draw(page, question)
  local header = question.header ~= "" and ("  (%s)"):format(text.one_line(question.header)) or ""
  page:add({ { "? " .. text.one_line(question.title), "LspAgentQuestion" }, { header, MUTED } })
  for index, option in ipairs(question.options) do
    local lead = question.multiSelect and box(question, index) or option.key .. ". "
    page:add({
      { "  " .. lead, "LspAgentKey" },
      { text.one_line(option.label) },
      { option.description ~= "" and " · " .. text.one_line(option.description) or "", MUTED },
    }, { target = { question = question, option = index } })
  end
  local first = { "allow", #ticked(question) > 0 and "send" or "choose" }
  page:add(vim.list_extend({ { "  " } }, keys.hints({ first, { "amend", "type" }, { "deny", "skip" } })))
end

return M
