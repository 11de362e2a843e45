-- The chat's two windows: the conversation, and the prompt below it.

local config = require("lsp-agent.config")
local conversations = require("lsp-agent.conversations")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local MIN_PROMPT_HEIGHT, MAX_PROMPT_HEIGHT = 3, 12
local OPTIONS = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = " ",
  colorcolumn = "",
  cursorline = false,
  foldenable = false,
  list = false,
  spell = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  scrolloff = 0,
  scrollbind = false,
  cursorbind = false,
  diff = false,
  fillchars = "eob: ",
  winfixwidth = true,
  winfixbuf = true,
}

local views = {} ---@type table<string, lspagent.View> By conversation.
local chat_win, prompt_win ---@type integer?, integer?

---@param id string
---@return lspagent.View
local function view_of(id)
  views[id] = views[id]
    or require("lsp-agent.chat.view").new(id, function(buf)
      require("lsp-agent.chat.keys").for_chat(buf, views[id])
    end)
  return views[id]
end

---@return lspagent.View
function M.current()
  return view_of(state.front)
end

---@param win integer
---@return boolean
function M.owns(win)
  return win == chat_win or win == prompt_win
end

---@return boolean # Whether it is in this tab page.
function M.is_open()
  return chat_win ~= nil and vim.list_contains(api.nvim_tabpage_list_wins(0), chat_win)
end

---@param conversation string
---@return boolean
function M.shows(conversation)
  return M.is_open() and conversation == state.front
end

---@return lspagent.Block? block The one under the cursor, if that is in the chat.
function M.block_at_cursor()
  return api.nvim_get_current_win() == chat_win and M.current():at(vim.fn.line(".")) or nil
end

function M.interrupt_all()
  for _, view in pairs(views) do
    view.conversation:interrupt()
    view.stale = true
  end
end

---@param id string
---@param takes_over boolean The one in front has ended, and this one gets what was being written there.
local function bring_forward(id, takes_over)
  require("lsp-agent.chat.prompt").switch(id, takes_over)
  if takes_over then
    require("lsp-agent.attachments").hand_over(state.front, id)
  end
  state.front = id
  M.refresh()
end

---@param id string A conversation that has ended.
local function discard(id)
  if id == state.front then
    bring_forward("", false) -- Until the next status.
  end
  require("lsp-agent.chat.prompt").hand_over(id)
  require("lsp-agent.attachments").hand_over(id)
  if views[id] then
    views[id]:discard()
    views[id] = nil
  end
end

---@param event lspagent.Event
function M.on_event(event)
  local id = event.conversation
  if event.type == "closed" then
    return discard(id)
  elseif event.type == "reset" then
    view_of(id).stale = nil
    if event.replaces == state.front then
      bring_forward(id, true)
    elseif event.replaces then
      require("lsp-agent.chat.prompt").hand_over(event.replaces, id)
      require("lsp-agent.attachments").hand_over(event.replaces, id)
    end
  end
  view_of(id).conversation:apply(event)
end

---The server replays only each project's current conversation, and does not reopen an empty one.
local function catch_up()
  for id, view in pairs(views) do
    if view.stale and not conversations.find(id) then
      discard(id)
    elseif view.stale then
      view.stale = nil
      require("lsp-agent.client").request("lspAgent/transcript", { conversation = id }, function(transcript)
        view.conversation:reset()
        for _, event in ipairs(transcript.events) do
          view.conversation:apply(event)
        end
      end)
    end
  end
end

---@param status lspagent.Status
---@param restarted boolean It is the first from a server that was started again.
function M.on_status(status, restarted)
  local id, before = status.conversation.id, state.front
  view_of(id).cwd = status.cwd
  if restarted and conversations.find(before) and M.owns(api.nvim_get_current_win()) then
    -- The server begins in the active file's project, but the user may be typing in another's chat.
    conversations.switch(before)
  end
  if id ~= before then
    bring_forward(id, before == "" or restarted and not conversations.find(before))
  end
  if views[""] then
    discard("")
  end
  if restarted then
    catch_up()
  end
  if require("lsp-agent.questions").all()[1] then
    M.current():changed() -- It names the conversations that wait.
  end
end

---@param width integer
---@return string bar Who waits, and the status line less as many of its first parts as do not fit.
local function chat_bar(width)
  local statusline, chunks = require("lsp-agent.statusline"), { { " " } }
  local parts = vim.split(state.status and state.status.line or "", " · ", { plain = true })
  local function add(part, group)
    table.insert(chunks, { part, group })
    width = width - api.nvim_strwidth(part)
  end
  local waiting, several = statusline.waiting(), #conversations.all() > 1
  if waiting and several then
    add(waiting, "LspAgentQuestion")
    add((" %s  "):format(require("lsp-agent.keys").label("question") or ":Agent question"), "LspAgentKey")
  end
  if several then -- Which one this is matters more than the rest.
    if parts[1] == assert(state.status).conversation.name then
      table.remove(parts, 1)
    end
    add(conversations.title(state.front, math.max(math.min(width - 9, 30), 4)), "LspAgentUser")
    add(" · ")
  end
  while #parts > 1 and api.nvim_strwidth(table.concat(parts, " · ")) >= width - 1 do
    table.remove(parts, 1)
  end
  return windows.bar(chunks)
    .. "%<"
    .. windows.bar({ { table.concat(parts, " · "), statusline.highlight() } })
end

---@return string
local function prompt_bar()
  local status, buffers = state.status, require("lsp-agent.buffers")
  local active = status and buffers.active_in(status.root) or not status and buffers.active() or nil
  local chunks = { { " " } }
  if not status then
    table.insert(chunks, { "not connected", "LspAgentMuted" })
  elseif #status.pending > 0 then
    table.insert(chunks, { "waiting for you", "LspAgentQuestion" })
  else
    table.insert(
      chunks,
      status.state == "idle" and { "ready", "LspAgentOk" } or { "working…", "LspAgentTool" }
    )
  end
  if status and status.mode ~= "default" then
    table.insert(chunks, { " · " .. status.modeLabel, "LspAgentKey" })
  end
  local labels = { active and text.short_path(api.nvim_buf_get_name(active)) }
  for _, attachment in ipairs(require("lsp-agent.attachments").pending()) do
    if not vim.list_contains(labels, "+ " .. attachment.label) then
      table.insert(labels, "+ " .. attachment.label)
    end
  end
  return windows.bar(chunks) .. "  %<" .. windows.bar({ { table.concat(labels, "  "), "LspAgentMuted" } })
end

---@param win integer
local function dress_chat(win)
  windows.set_options(win, OPTIONS)
  windows.set_options(win, {
    conceallevel = 2,
    concealcursor = "nc",
    smoothscroll = true,
    breakindentopt = "list:-1",
    statusline = "%#WinSeparator#%=",
    fillchars = "eob: ,stl:─,stlnc:─",
  })
  api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(api.nvim_win_get_buf(win)), 0 })
end

---Show the conversation in front, and bring both title bars up to date.
function M.refresh()
  if
    not (chat_win and prompt_win and api.nvim_win_is_valid(chat_win) and api.nvim_win_is_valid(prompt_win))
  then
    return
  end
  local buf = M.current():buffer()
  if api.nvim_win_get_buf(chat_win) ~= buf then
    vim.wo[chat_win].winfixbuf = false
    api.nvim_win_set_buf(chat_win, buf)
    dress_chat(chat_win)
  end
  windows.set_options(chat_win, { winbar = chat_bar(api.nvim_win_get_width(chat_win)) })
  windows.set_options(prompt_win, { winbar = prompt_bar() })
end

function M.fit_prompt()
  if prompt_win and api.nvim_win_is_valid(prompt_win) then
    local rows = api.nvim_win_text_height(prompt_win, {}).all
    api.nvim_win_set_height(prompt_win, math.min(math.max(rows, MIN_PROMPT_HEIGHT), MAX_PROMPT_HEIGHT) + 1)
  end
end

function M.close()
  local wins = { prompt_win, chat_win }
  chat_win, prompt_win = nil, nil
  api.nvim_create_augroup("lsp-agent.panel", {})
  for _, win in pairs(wins) do
    windows.close(win)
  end
  require("lsp-agent.preview").draw()
end

---The two windows go together, and do not keep Neovim open once the user quits their last one.
local function watch_windows()
  local group = api.nvim_create_augroup("lsp-agent.panel", {})
  api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = { tostring(chat_win), tostring(prompt_win) },
    callback = vim.schedule_wrap(function(event)
      if tonumber(event.match) == chat_win or tonumber(event.match) == prompt_win then
        M.close()
      end
    end),
  })
  api.nvim_create_autocmd("QuitPre", {
    group = group,
    callback = function()
      local theirs = vim.tbl_filter(function(win)
        return not M.owns(win) and api.nvim_win_get_config(win).relative == ""
      end, api.nvim_tabpage_list_wins(0))
      if M.is_open() and #theirs == 1 and theirs[1] == api.nvim_get_current_win() then
        M.close()
      end
    end,
  })
  api.nvim_create_autocmd("WinResized", { group = group, callback = vim.schedule_wrap(M.refresh) })
  api.nvim_create_autocmd({ "BufEnter", "TabEnter" }, {
    group = group,
    callback = vim.schedule_wrap(function()
      M.refresh()
      require("lsp-agent.preview").draw()
    end),
  })
end

---Show the chat, and leave the focus where it is.
function M.open()
  if M.is_open() or vim.fn.getcmdwintype() ~= "" then
    return
  end
  M.close()
  local options = config.get().chat
  local width = math.floor(options.width < 1 and vim.o.columns * options.width or options.width)
  chat_win = api.nvim_open_win(M.current():buffer(), false, { split = options.side, win = -1, width = width })
  local prompt = require("lsp-agent.chat.prompt").buffer()
  prompt_win = api.nvim_open_win(prompt, false, { split = "below", win = chat_win })
  dress_chat(chat_win)
  windows.set_options(prompt_win, OPTIONS)
  windows.set_options(prompt_win, { winfixheight = true, statusline = " Agent prompt" })
  watch_windows()
  M.refresh()
  M.fit_prompt()
  require("lsp-agent.preview").draw()
end

---Open it for an answer, unless the user prefers it to stay hidden.
function M.reveal()
  if config.get().chat.auto_open then
    M.open()
  end
end

function M.focus_prompt()
  require("lsp-agent.client").start()
  M.open()
  if prompt_win then
    api.nvim_set_current_win(prompt_win)
    vim.cmd("startinsert!")
  end
end

---@param question lspagent.QuestionEvent
function M.focus_question(question)
  M.open()
  if chat_win then
    api.nvim_set_current_win(chat_win)
    local line = M.current():find(function(block)
      return block.kind == "question" and block.event.id == question.id and not block.ending
    end)[1]
    api.nvim_win_set_cursor(chat_win, { line or vim.fn.line("$"), 0 })
  end
end

---Go to the end, and so follow the stream again.
function M.follow()
  if chat_win and api.nvim_win_is_valid(chat_win) then
    api.nvim_win_set_cursor(chat_win, { api.nvim_buf_line_count(api.nvim_win_get_buf(chat_win)), 0 })
  end
end

function M.toggle()
  if M.is_open() then
    M.close()
  else
    M.focus_prompt()
  end
end

return M
