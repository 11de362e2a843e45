-- The chat's two windows: the conversation, and the prompt below it.

local config = require("lsp-agent.config")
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

local views = {} ---@type table<string, lspagent.View>
local chat_win, prompt_win ---@type integer?, integer?
local shown_root = "" -- Empty until the server has named a project.

---@param root string
---@return lspagent.View
function M.view(root)
  views[root] = views[root]
    or require("lsp-agent.chat.view").new(root, function(buf)
      require("lsp-agent.chat.keys").for_chat(buf, views[root])
    end)
  return views[root]
end

---@return lspagent.View
function M.current()
  return M.view(shown_root)
end

---@return boolean # Whether it is in this tab page.
function M.is_open()
  return chat_win ~= nil and vim.list_contains(api.nvim_tabpage_list_wins(0), chat_win)
end

---@param root string
---@return boolean
function M.shows(root)
  return M.is_open() and (root == shown_root or shown_root == "")
end

---@return lspagent.Block? block The one under the cursor, if that is in the chat.
function M.block_at_cursor()
  return api.nvim_get_current_win() == chat_win and M.current():at(vim.fn.line(".")) or nil
end

function M.interrupt_all()
  for _, view in pairs(views) do
    view.conversation:interrupt()
  end
end

---@param width integer
---@return string bar The status line, less as many of its first parts as do not fit.
local function chat_bar(width)
  local parts = vim.split(state.status and state.status.line or "", " · ", { plain = true })
  while #parts > 1 and api.nvim_strwidth(table.concat(parts, " · ")) >= width - 1 do
    table.remove(parts, 1)
  end
  return " " .. windows.bar({ { table.concat(parts, " · "), require("lsp-agent.statusline").highlight() } })
end

---@return string
local function prompt_bar()
  local status, active = state.status, require("lsp-agent.buffers").active()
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
    table.insert(chunks, { " · " .. require("lsp-agent.statusline").mode_name(status.mode), "LspAgentKey" })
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

---Follow the focused project, and bring both title bars up to date.
function M.refresh()
  shown_root = state.status and state.status.root or shown_root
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
        return win ~= chat_win and win ~= prompt_win and api.nvim_win_get_config(win).relative == ""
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

---@param question lspagent.Question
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
