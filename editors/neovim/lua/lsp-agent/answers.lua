-- The user's answers to questions, by key and by command.

local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local lending = require("lsp-agent.lending")
local notify = require("lsp-agent.notify")
local options = require("lsp-agent.options")
local panel = require("lsp-agent.chat.panel")
local proposal = require("lsp-agent.proposal")
local questions = require("lsp-agent.questions")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

---@alias lspagent.Act fun(question: lspagent.QuestionEvent)

---Run `act` on the question that the user means, or say why there is none.
---@param act lspagent.Act
local function with_meant(act)
  local meant, in_front = questions.meant(), questions.of(state.front)
  if meant and in_front and meant.conversation ~= state.front and vim.bo.buftype == "" then
    -- The same key stands beside both.
    vim.ui.select({ meant, in_front }, {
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
  elseif meant then
    act(meant)
  elseif questions.all()[1] then
    notify.quiet("The question is in another conversation.", nil, "(:Agent question)")
  else
    notify.quiet("No question is waiting.")
  end
end

---@param act lspagent.Act
---@return fun() # For a key, which may have been meant for the question before, or for something else.
local function once_seen(act)
  return function()
    local meant, is_seen = questions.meant(), questions.seen()
    if meant and not is_seen then
      questions.reveal(meant)
      questions.wait_again()
      return notify.quiet(
        meant.title,
        vim.log.levels.WARN,
        "(not answered: read it, then press the key again)"
      )
    end
    questions.wait_again()
    with_meant(act)
  end
end

---@return string? # What is in the prompt box, if the cursor is there and it is no command.
local function typed_feedback()
  local typed = vim.bo.filetype == "lsp-agent-prompt"
    and vim.trim(table.concat(api.nvim_buf_get_lines(0, 0, -1, false), "\n"))
  return typed and typed:match("^[^/!]") and typed or nil
end

---@param question lspagent.QuestionEvent
---@param answer { choice: string, feedback: string?, rule: string?, save: boolean? }
local function reply(question, answer)
  local is_offered = vim.iter(question.buttons):any(function(button)
    return button.choice == answer.choice
  end)
  if not is_offered and (answer.choice == "all" or answer.choice == "always") then
    return notify.quiet(
      ("“%s” is not offered for this question."):format(answer.choice),
      vim.log.levels.WARN
    )
  end
  local typed = not answer.feedback and typed_feedback()
  if typed then
    answer.feedback = typed
    require("lsp-agent.chat.prompt").remember(typed)
    api.nvim_buf_set_lines(0, 0, -1, false, {})
  end
  local which = { id = question.id, conversation = question.conversation, text = proposal.take(question) }
  client.execute("answer", vim.tbl_extend("force", answer, which))
  if panel.block_at_cursor() then
    panel.follow()
  end
end

---@param choice "allow"|"all"|"always"|"deny"
---@param feedback? string
---@return lspagent.Act
local function answering(choice, feedback)
  return function(question)
    if choice == "allow" and question.options[1] and not (feedback or typed_feedback()) then
      return options.choose(question)
    end
    reply(question, { choice = choice, feedback = feedback })
  end
end

---@param choice "allow"|"all"|"deny"
---@param feedback? string
function M.give(choice, feedback)
  with_meant(answering(choice, feedback ~= "" and feedback or nil))
end

---@param question lspagent.QuestionEvent
local function deny_with_feedback(question)
  if question.options[1] then
    return options.skip(question)
  elseif typed_feedback() then
    return reply(question, { choice = "deny" })
  end
  vim.ui.input({ prompt = "Deny. Tell the agent why (optional): " }, function(feedback)
    if feedback then
      reply(question, { choice = "deny", feedback = feedback })
    end
  end)
end

---@param question lspagent.QuestionEvent
---@param save? boolean Without it, the user is asked how long the rule holds.
local function edit_rule(question, save)
  if not question.rule then
    return notify.quiet("This question has no rule to edit.", vim.log.levels.WARN)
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

---@param rule? string Without one, the user is shown the proposed rule to edit.
---@param save? boolean
function M.always(rule, save)
  with_meant(function(question)
    if rule or question.kind == "plan" then
      reply(question, { choice = "always", rule = rule, save = save })
    else
      edit_rule(question, save)
    end
  end)
end

---Open the plan or the proposed file, to change it before answering. Or type an answer.
function M.amend()
  with_meant(function(question)
    if question.options[1] then
      options.type(question)
    elseif proposal.can_amend(question) then
      vim.cmd.stopinsert()
      proposal.open(question, true)
    else
      notify.quiet("Only a plan, or an edit of one file, can be amended.", vim.log.levels.WARN)
    end
  end)
end

---What each key does, by its name in the options.
M.KEYS = {
  allow = once_seen(answering("allow")),
  allow_all = once_seen(answering("all")),
  always = once_seen(answering("always")),
  edit_rule = once_seen(edit_rule),
  deny = once_seen(deny_with_feedback),
  amend = M.amend,
}

lending.offer(M.KEYS, questions.expected)
lending.offer({ question = questions.show }, questions.expected, { moves = true })

return M
