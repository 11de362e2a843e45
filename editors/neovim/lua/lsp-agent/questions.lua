-- The open questions, and the user's answers to them.

local client = require("lsp-agent.client")
local keys = require("lsp-agent.keys")
local notify = require("lsp-agent.notify")
local panel = require("lsp-agent.chat.panel")
local proposal = require("lsp-agent.proposal")

local M = {}

local open = {} ---@type lspagent.Question[] Oldest first.

---@return lspagent.Question[]
function M.all()
  return open
end

---@param is_closed fun(question: lspagent.Question): boolean
local function forget(is_closed)
  local before = open
  open = {}
  for _, question in ipairs(before) do
    if is_closed(question) then
      proposal.discard(question)
    else
      table.insert(open, question)
    end
  end
  require("lsp-agent.preview").draw()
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
    require("lsp-agent.preview").draw()
    if event.kind == "plan" and panel.shows(event.root) then
      proposal.open(event, false)
    end
  elseif event.type == "answered" then
    forget(is_this)
  end
end

---The question that the user is looking at, or else the oldest.
---@return lspagent.Question?
local function meant()
  local block = panel.block_at_cursor()
  local id = block and block.kind == "question" and block.event.id or vim.b.lsp_agent_question
  local question = vim.iter(open):find(function(one)
    return one.id == id
  end) or vim.iter(open):find(function(one)
    return one.root == panel.current().root
  end) or open[1]
  if not question then
    notify.quiet("No question is waiting.")
  end
  return question
end

---@param question lspagent.Question
---@param answer { choice: string, feedback: string?, rule: string?, save: boolean? }
local function reply(question, answer)
  local amended = answer.choice ~= "deny" and proposal.amended(question) or nil
  client.execute("answer", vim.tbl_extend("force", answer, { id = question.id, text = amended }))
  if panel.block_at_cursor() then
    panel.follow()
  end
end

function M.allow()
  local question = meant()
  if question then
    reply(question, { choice = "allow" })
  end
end

---@param feedback string
function M.deny(feedback)
  local question = meant()
  if question then
    reply(question, { choice = "deny", feedback = feedback })
  end
end

local function deny_with_feedback()
  local question = meant()
  if question then
    vim.ui.input({ prompt = "Deny. Tell the agent why (optional): " }, function(feedback)
      if feedback then
        reply(question, { choice = "deny", feedback = feedback })
      end
    end)
  end
end

---@param rule? string Without one, the user is shown the proposed rule to edit, and asked how long it holds.
---@param save? boolean
function M.always(rule, save)
  local question = meant()
  if not question then
    return
  elseif not question.rule then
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

---Open the plan or the proposed file, to change it before allowing it.
function M.amend()
  local question = meant()
  if question and proposal.can_amend(question) then
    proposal.open(question, true)
  elseif question then
    notify.quiet("Only a plan, or an edit of one file, can be amended.", vim.log.levels.WARN)
  end
end

function M.show()
  local question = meant()
  if not question then
    return
  elseif question.kind == "plan" then
    proposal.open(question, true)
  elseif question.root == panel.current().root then
    panel.focus_question(question)
  else
    -- The chat follows the focused file, which is in another project.
    local page =
      require("lsp-agent.chat.blocks").page({ kind = "question", event = question, pieces = {} } --[[@as any]])
    local windows = require("lsp-agent.windows")
    local buf = windows.scratch(nil, page.lines)
    page:highlight(buf, vim.api.nvim_create_namespace("lsp-agent.chat"), 0)
    proposal.bind(buf, question)
    windows.float(buf, question.root)
  end
end

---@return table<string, function>
function M.key_actions()
  return { allow = M.allow, always = M.always, deny = deny_with_feedback, amend = M.amend }
end

---@param question lspagent.Question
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
