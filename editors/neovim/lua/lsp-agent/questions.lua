-- The open questions, and the user's answers to them.

local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local keys = require("lsp-agent.keys")
local notify = require("lsp-agent.notify")
local options = require("lsp-agent.options")
local panel = require("lsp-agent.chat.panel")
local proposal = require("lsp-agent.proposal")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local M = {}

local open = {} ---@type lspagent.QuestionEvent[] Oldest first.

---@return lspagent.QuestionEvent[]
function M.all()
  return open
end

---@param conversation string
---@return lspagent.QuestionEvent? # Its oldest.
function M.of(conversation)
  return vim.iter(open):find(function(one)
    return one.conversation == conversation
  end)
end

local function redraw()
  require("lsp-agent.preview").draw()
  panel.current():changed()
end

---@param is_closed fun(question: lspagent.QuestionEvent): boolean
local function forget(is_closed)
  local before = open
  open = {}
  for _, question in ipairs(before) do
    if is_closed(question) then
      proposal.discard(question)
      options.discard(question)
    else
      table.insert(open, question)
    end
  end
  redraw()
end

function M.forget_all()
  forget(function()
    return true
  end)
end

---@param event lspagent.Event
function M.on_event(event)
  local function is_this(question)
    return question.id == event.id
  end
  if event.type == "question" and not vim.iter(open):any(is_this) then
    table.insert(open, event)
    redraw()
    if event.kind == "plan" and panel.shows(event.conversation) then
      proposal.open(event --[[@as lspagent.QuestionEvent]], false)
    end
  elseif event.type == "answered" then
    forget(is_this)
  elseif event.type == "closed" then
    forget(function(question)
      return question.conversation == event.conversation
    end)
  end
end

---@param left string The conversation that was in front.
function M.on_switch(left)
  redraw()
  if M.of(left) and not panel.is_open() then
    local message = ("“%s” still waits for you."):format(conversations.title(left, 30))
    notify.quiet(message, vim.log.levels.WARN, "(:Agent question)")
  end
end

---@return lspagent.QuestionEvent? # The one under the cursor in the chat, or the one that this buffer shows.
local function here()
  local block = panel.block_at_cursor()
  local id = block and block.kind == "question" and block.event.id or vim.b.lsp_agent_question
  return vim.iter(open):find(function(one)
    return one.id == id
  end)
end

---Run `act` on the question that the user is looking at, or else the oldest of the conversation in front.
---@param act fun(question: lspagent.QuestionEvent)
local function with_meant(act)
  local shown, in_front = here(), M.of(state.front)
  local in_file = require("lsp-agent.buffers").is_file(vim.api.nvim_get_current_buf())
  if shown and in_front and in_file and shown.conversation ~= state.front then
    -- The same key stands beside both.
    vim.ui.select({ shown, in_front }, {
      prompt = "Which question?",
      kind = "lsp-agent.question",
      format_item = function(one)
        return ("%s · %s"):format(text.one_line(one.title, 60), conversations.title(one.conversation, 30))
      end,
    }, function(chosen)
      if chosen then
        act(chosen)
      end
    end)
  elseif shown or in_front then
    act(shown or assert(in_front))
  elseif open[1] then
    notify.quiet("The question is in another conversation.", nil, "(:Agent question)")
  else
    notify.quiet("No question is waiting.")
  end
end

---@param question lspagent.QuestionEvent
---@param answer { choice: string, feedback: string?, rule: string?, save: boolean? }
local function reply(question, answer)
  local amended = answer.choice ~= "deny" and proposal.amended(question) or nil
  local which = { id = question.id, conversation = question.conversation, text = amended }
  client.execute("answer", vim.tbl_extend("force", answer, which))
  if panel.block_at_cursor() then
    panel.follow()
  end
end

function M.allow()
  with_meant(function(question)
    if question.options[1] then
      return options.choose(question)
    end
    reply(question, { choice = "allow" })
  end)
end

---@param feedback string
function M.deny(feedback)
  with_meant(function(question)
    reply(question, { choice = "deny", feedback = feedback })
  end)
end

local function deny_with_feedback()
  with_meant(function(question)
    if question.options[1] then
      return options.skip(question)
    end
    vim.ui.input({ prompt = "Deny. Tell the agent why (optional): " }, function(feedback)
      if feedback then
        reply(question, { choice = "deny", feedback = feedback })
      end
    end)
  end)
end

---@param question lspagent.QuestionEvent
---@param rule? string
---@param save? boolean
local function allow_always(question, rule, save)
  if not question.rule then
    return notify.quiet('"Always" is not offered for this question.', vim.log.levels.WARN)
  elseif rule or question.kind == "plan" then
    return reply(question, { choice = "always", rule = rule, save = save })
  end
  vim.ui.input({ prompt = "Always allow: ", default = question.rule }, function(edited)
    if not edited or vim.trim(edited) == "" then
      return
    elseif save then
      return reply(question, { choice = "always", rule = edited, save = true })
    end
    local spans = { "In this conversation", "In this project, from now on" }
    vim.ui.select(spans, { prompt = "Allow " .. edited, kind = "lsp-agent.always" }, function(_, index)
      if index then
        reply(question, { choice = "always", rule = edited, save = index == 2 })
      end
    end)
  end)
end

---@param rule? string Without one, the user is shown the proposed rule to edit, and asked how long it holds.
---@param save? boolean
function M.always(rule, save)
  with_meant(function(question)
    allow_always(question, rule, save)
  end)
end

---Open the plan or the proposed file, to change it before allowing it. Or type an answer.
function M.amend()
  with_meant(function(question)
    if question.options[1] then
      options.type(question)
    elseif proposal.can_amend(question) then
      proposal.open(question, true)
    else
      notify.quiet("Only a plan, or an edit of one file, can be amended.", vim.log.levels.WARN)
    end
  end)
end

---@param question lspagent.QuestionEvent
local function open_float(question)
  local page = require("lsp-agent.chat.blocks").page({ kind = "question", event = question, pieces = {} })
  local windows = require("lsp-agent.windows")
  local buf = windows.scratch(nil, page.lines)
  page:highlight(buf, vim.api.nvim_create_namespace("lsp-agent.chat"), 0)
  proposal.bind(buf, question)
  windows.float(buf, conversations.title(question.conversation))
end

---Go to a question. That of a code action in the background is shown where the user is.
---@param question lspagent.QuestionEvent
function M.go_to(question)
  local function focus()
    if not vim.list_contains(open, question) then
      panel.open()
    elseif question.kind == "plan" then
      proposal.open(question, true)
    else
      panel.focus_question(question)
    end
  end
  if vim.b.lsp_agent_question and vim.fn.win_gettype() == "popup" then
    vim.cmd.close()
  end
  local is_inline = conversations.is_inline(question.conversation)
  if is_inline and question.kind ~= "plan" then
    open_float(question)
  elseif is_inline or question.conversation == state.front then
    focus()
  else
    conversations.switch(question.conversation, focus)
  end
end

---Go to the nearest question or, from one, to the next.
function M.show()
  local shown = here()
  local question = shown or M.of(state.front) or open[1]
  if not question then
    return notify.quiet("No question is waiting.")
  elseif shown and not require("lsp-agent.buffers").is_file(vim.api.nvim_get_current_buf()) then
    for index, one in ipairs(open) do
      question = one == shown and open[index % #open + 1] or question
    end
  end
  M.go_to(question)
end

---@return table<string, function>
function M.key_actions()
  return { allow = M.allow, always = M.always, deny = deny_with_feedback, amend = M.amend, question = M.show }
end

---@param question lspagent.QuestionEvent
---@param amending? boolean
---@return lspagent.Chunk[]
function M.hints(question, amending)
  local actions = { { "allow", question.kind == "plan" and "approve" or "allow" } }
  if question.rule then
    table.insert(actions, { "always", question.kind == "plan" and "and accept edits" or "always" })
  end
  table.insert(actions, { "deny", question.kind == "plan" and "reject" or "deny" })
  if proposal.can_amend(question) and not amending then
    table.insert(actions, { "amend", "amend" })
  end
  return keys.hints(actions)
end

return M
