-- The open questions: which one the user means, whether it is in view, and the way to it.

local conversations = require("lsp-agent.conversations")
local notify = require("lsp-agent.notify")
local options = require("lsp-agent.options")
local panel = require("lsp-agent.chat.panel")
local proposal = require("lsp-agent.proposal")
local state = require("lsp-agent.state")

local api = vim.api

local M = {}

local open = {} ---@type lspagent.QuestionEvent[] Oldest first.
local watched ---@type { id: string, since: number }? The question that a key would answer, while it is in view.
local asking = {} ---@type table<string, true> The conversations whose present turn has asked something.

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

---@param id? string
---@return lspagent.QuestionEvent?
local function find(id)
  return vim.iter(open):find(function(one)
    return one.id == id
  end)
end

---@param block? lspagent.Block
---@return lspagent.QuestionEvent?
local function of_block(block)
  return block and block.kind == "question" and find(block.event.id) or nil
end

---@return lspagent.QuestionEvent? # The one under the cursor in the chat, or the one that this buffer shows.
local function here()
  return of_block(panel.block_at_cursor()) or find(vim.b.lsp_agent_question)
end

---@param win integer
---@return lspagent.QuestionEvent? # The one that this window shows, outside the chat.
local function shown_in(win)
  local buf = api.nvim_win_get_buf(win)
  local question = find(vim.b[buf].lsp_agent_question)
  local is_file = require("lsp-agent.buffers").is_file(buf)
  return question and (not is_file or require("lsp-agent.preview").in_view(win)) and question or nil
end

---@param question lspagent.QuestionEvent
---@return boolean
local function in_chat_view(question)
  if not panel.shows(question.conversation) then
    return false
  end
  local view = panel.current()
  local shown = of_block(panel.block_at_cursor()) or view:question_in_view(vim.fn.bufwinid(view:buffer()))
  return shown ~= nil and shown.id == question.id
end

---@param question lspagent.QuestionEvent
---@return boolean
local function in_view(question)
  return vim.iter(api.nvim_tabpage_list_wins(0)):any(function(win)
    return shown_in(win) == question
  end) or in_chat_view(question)
end

---@return lspagent.QuestionEvent? # The one at the cursor, the oldest of the conversation in front, or one in a window.
function M.meant()
  return here() or M.of(state.front) or vim.iter(api.nvim_tabpage_list_wins(0)):map(shown_in):next()
end

---@return number milliseconds
local function now()
  return vim.uv.hrtime() / 1e6
end

local function watch()
  local question = open[1] and M.meant()
  if not (question and in_view(question)) then
    watched = nil
  elseif not watched or watched.id ~= question.id then
    watched = { id = question.id, since = now() }
  end
end

---@return lspagent.QuestionEvent? # The one meant, once it has been in view for long enough to be seen.
function M.seen()
  if open[1] and panel.is_open() then
    panel.current():draw()
  end
  watch()
  local delay = require("lsp-agent.config").get().answer_delay
  return watched and now() - watched.since >= delay and find(watched.id) or nil
end

---A key has been pressed. The wait begins again, so that repeating it gets nothing through.
function M.wait_again()
  watched = nil
  watch()
end

local function redraw()
  require("lsp-agent.preview").draw()
  panel.current():changed()
  if open[1] and panel.is_open() then
    panel.current():draw()
  end
  require("lsp-agent.lending").sync()
  watch()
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
  asking = {}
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
    asking[event.conversation] = true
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

---@param question lspagent.QuestionEvent
local function open_float(question)
  local page = require("lsp-agent.chat.blocks").page({ kind = "question", event = question, pieces = {} })
  local windows = require("lsp-agent.windows")
  local buf = windows.scratch(nil, page.lines)
  page:highlight(buf, vim.api.nvim_create_namespace("lsp-agent.chat"), 0)
  proposal.bind(buf, question)
  windows.float(buf, conversations.title(question.conversation))
end

---Bring a question into view. The focus moves only where the chat has no room.
---@param question lspagent.QuestionEvent
function M.reveal(question)
  if in_view(question) or vim.fn.getcmdwintype() ~= "" then
    return
  end
  local in_own_tab = vim.b.lsp_agent_own_tab and not panel.is_open()
  if question.conversation == state.front and not in_own_tab then
    panel.open()
    panel.follow()
    vim.cmd.redraw()
  end
  if not in_view(question) then
    vim.cmd.stopinsert()
    open_float(question)
  end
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
  end
  vim.cmd.stopinsert()
  if shown and not require("lsp-agent.buffers").is_file(vim.api.nvim_get_current_buf()) then
    for index, one in ipairs(open) do
      question = one == shown and open[index % #open + 1] or question
    end
  end
  M.go_to(question)
end

---@return boolean # Whether a question is open, or a turn that has asked one may ask the next.
function M.expected()
  for id in pairs(asking) do
    local conversation = conversations.find(id)
    asking[id] = (M.of(id) or conversation and conversation.state ~= "idle") and true or nil
  end
  return next(asking) ~= nil
end

api.nvim_create_autocmd({ "SafeState", "WinScrolled" }, {
  group = api.nvim_create_augroup("lsp-agent.questions", {}),
  callback = watch,
})

return M
