-- The chat's two windows: the conversation, and the prompt below it.

local answering = require("lsp-agent.chat.answering")
local bars = require("lsp-agent.chat.bars")
local config = require("lsp-agent.config")
local conversations = require("lsp-agent.conversations")
local layout = require("lsp-agent.chat.layout")
local state = require("lsp-agent.state")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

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
}

local views = {} ---@type table<string, lspagent.View> By conversation.
local frame ---@type lspagent.Frame?
local shown ---@type integer? The buffer that belongs in the conversation's window.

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
  return frame ~= nil and (win == frame.chat or win == frame.prompt)
end

---@return boolean # Whether it is in this tab page.
function M.is_open()
  return frame ~= nil and vim.list_contains(api.nvim_tabpage_list_wins(0), frame.chat)
end

---@param conversation string
---@return boolean
function M.shows(conversation)
  return M.is_open() and conversation == state.front
end

---@return lspagent.Block? block The one under the cursor, if that is in the chat.
function M.block_at_cursor()
  return frame and api.nvim_get_current_win() == frame.chat and M.current():at(vim.fn.line(".")) or nil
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
  elseif event.type == "draft" then
    return require("lsp-agent.chat.prompt").take_back(id, event.text)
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
  if event.type == "answered" then
    M.refresh()
  end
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

---@param win integer
local function dress_chat(win)
  windows.set_options(win, OPTIONS)
  windows.set_options(win, {
    conceallevel = 2,
    concealcursor = "nc",
    smoothscroll = true,
    breakindentopt = "list:-1,min:10",
    statusline = vim.fn.win_gettype(win) ~= "popup" and "%#WinSeparator#%=" or "", -- A float has none by default.
    fillchars = "eob: ,stl:─,stlnc:─",
  })
  M.follow()
end

---@return lspagent.Frame? # Nil also while one of the two is closed and the other has yet to follow.
local function whole()
  return frame and api.nvim_win_is_valid(frame.chat) and api.nvim_win_is_valid(frame.prompt) and frame or nil
end

---Show the conversation in front, and bring both title bars up to date.
function M.refresh()
  local open = whole()
  if not open then
    return
  end
  local view = M.current()
  local buf = view:buffer()
  if shown ~= buf then
    shown = buf
    windows.reserve(open.chat, buf)
    dress_chat(open.chat)
  end
  if api.nvim_win_get_buf(open.chat) ~= buf or vim.bo[api.nvim_win_get_buf(open.prompt)].buftype == "" then
    return -- A file is on its way to the user's window.
  end
  local width, typed = api.nvim_win_get_width(open.chat), require("lsp-agent.chat.prompt").text()
  windows.set_options(open.chat, { winbar = bars.chat(width) })
  view:fit(open.chat, state.status ~= nil and state.status.unreviewed > 0)
  if M.is_open() then
    answering.look(view, open.chat, typed)
  end
  windows.set_options(open.prompt, { winbar = bars.prompt(width, typed) })
end

function M.fit_prompt()
  if whole() then
    layout.fit_prompt(assert(frame))
  end
end

function M.close()
  local closing = frame
  frame, shown = nil, nil
  answering.forget()
  api.nvim_create_augroup("lsp-agent.panel", {})
  if closing then
    layout.close(closing)
  end
  require("lsp-agent.preview").draw()
end

---The two windows go together. `:only` in one of them gives the chat a tab page.
---@param closed integer
local function on_closed(closed)
  local before, current = frame, api.nvim_get_current_win()
  local from_the_other = closed ~= current and M.owns(current)
  if from_the_other and vim.fn.win_gettype(current) == "" then
    windows.release(current) -- A session that is being loaded builds its windows from this one.
  end
  vim.schedule(function()
    if frame == before then
      local is_only = from_the_other and windows.is_ours(current) and vim.fn.winnr("$") == 1
      M.close()
      if is_only then
        M.open("tab")
      end
    end
  end)
end

---A float covers the user's text, so it goes when they turn to that.
---@param group integer
local function close_when_left(group)
  local function place()
    return { api.nvim_get_current_win(), api.nvim_win_get_cursor(0) }
  end
  local before, tick, floats = place(), vim.b.changedtick, frame
  api.nvim_create_autocmd({ "WinEnter", "CursorMoved", "InsertEnter" }, {
    group = group,
    callback = vim.schedule_wrap(function(event)
      -- An edit of the agent's moves the cursor too.
      local is_edit = event.event == "CursorMoved" and before[1] == place()[1] and tick ~= vim.b.changedtick
      local moved = event.event == "InsertEnter" or not is_edit and not vim.deep_equal(before, place())
      before, tick = place(), vim.b.changedtick
      if frame == floats and moved and vim.fn.win_gettype() == "" then
        M.close()
      end
    end),
  })
end

---In a tab page with no file, a jump from the quickfix window makes a window of its own.
---@param group integer
local function pass_on_quickfix_jumps(group)
  api.nvim_create_autocmd("WinNew", {
    group = group,
    callback = function()
      local win = api.nvim_get_current_win()
      if M.is_open() and vim.bo.buftype == "quickfix" then
        vim.schedule(function()
          if win == api.nvim_get_current_win() and vim.bo.buftype == "" then
            windows.move_to_files(win)
          end
        end)
      end
    end,
  })
end

---@param open lspagent.Frame
local function watch_windows(open)
  local group = api.nvim_create_augroup("lsp-agent.panel", {})
  api.nvim_create_autocmd("WinClosed", {
    group = group,
    pattern = { tostring(open.chat), tostring(open.prompt) },
    callback = function(event)
      on_closed(assert(tonumber(event.match)))
    end,
  })
  api.nvim_create_autocmd(
    "QuitPre",
    { -- The chat does not keep Neovim open once the user quits their last window.
      group = group,
      callback = function()
        local theirs = vim.tbl_filter(function(win)
          return not M.owns(win) and api.nvim_win_get_config(win).relative == ""
        end, api.nvim_tabpage_list_wins(0))
        if
          M.is_open()
          and #theirs == 1
          and theirs[1] == api.nvim_get_current_win()
          and open.layout ~= "tab"
        then
          M.close()
        end
      end,
    }
  )
  api.nvim_create_autocmd(
    { "WinResized", "WinScrolled" },
    { group = group, callback = vim.schedule_wrap(M.refresh) }
  )
  api.nvim_create_autocmd({ "BufEnter", "TabEnter", "VimResized", "CmdwinLeave" }, {
    group = group,
    callback = vim.schedule_wrap(function()
      if whole() and M.is_open() then
        layout.fit_screen(assert(frame))
      end
      M.refresh()
      require("lsp-agent.preview").draw()
    end),
  })
  api.nvim_create_autocmd("User", {
    group = group,
    pattern = "LspAgentKeys",
    callback = function()
      M.current():redraw_questions()
    end,
  })
  if open.layout == "float" then
    close_when_left(group)
  elseif open.layout == "tab" then
    pass_on_quickfix_jumps(group)
  end
end

---Show the chat. The focus stays where it is, unless the chat has a tab page of its own.
---@param wanted? string A layout to use until the chat is closed, in place of the option's.
function M.open(wanted)
  local open = whole()
  if vim.fn.getcmdwintype() ~= "" then
    return
  elseif open and (wanted or open.layout) == open.layout and (M.is_open() or open.layout == "tab") then
    return api.nvim_set_current_tabpage(api.nvim_win_get_tabpage(open.chat))
  end
  M.close()
  require("lsp-agent.sessions").sweep()
  shown = M.current():buffer()
  frame = layout.open(wanted or config.get().chat.layout, shown, require("lsp-agent.chat.prompt").buffer())
  dress_chat(frame.chat)
  windows.set_options(frame.prompt, OPTIONS)
  windows.set_options(frame.prompt, { statusline = frame.layout ~= "float" and " Agent prompt" or "" })
  watch_windows(frame)
  M.current():redraw_questions()
  M.fit_prompt()
  M.refresh()
  require("lsp-agent.preview").draw()
end

---Open it for an answer, unless the user prefers it to stay hidden.
---@param at_once? boolean The user has just sent a prompt. Otherwise, going to a tab page would interrupt them.
function M.reveal(at_once)
  local options = config.get().chat
  if options.auto_open and (at_once or (frame or options).layout ~= "tab") then
    M.open()
  end
end

function M.focus_prompt()
  require("lsp-agent.client").start()
  M.open()
  if frame then
    api.nvim_set_current_win(frame.prompt)
    vim.cmd("startinsert!")
  end
end

---@param question lspagent.QuestionEvent
function M.focus_question(question)
  M.open()
  if frame then
    api.nvim_set_current_win(frame.chat)
    local line = M.current():find(function(block)
      return block.kind == "question" and block.event.id == question.id and not block.ending
    end)[1]
    api.nvim_win_set_cursor(frame.chat, { line or vim.fn.line("$"), 0 })
  end
end

---Go to the end, and so follow the stream again.
function M.follow()
  local open = whole()
  if open and api.nvim_win_get_buf(open.chat) == M.current():buffer() then
    M.current():follow(open.chat)
  end
end

---@param wanted? string A layout.
function M.toggle(wanted)
  if M.is_open() and (wanted or assert(frame).layout) == assert(frame).layout then
    M.close()
  else
    M.open(wanted)
    M.focus_prompt()
  end
end

return M
