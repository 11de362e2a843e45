-- Shows each file that the agent reads or edits, in the window that holds the user's files.

local state = require("lsp-agent.state")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.follow")
local IDLE_MS, RETRY_MS = 1500, 200
local MAX_BYTES = 2 * 1024 * 1024

local toggled ---@type boolean? Overrules the option.
local target ---@type { path: string, line: integer? }? Where to go once the user's hands are still.
local last_key = 0
local replaying ---@type lspagent.Status? The status at the last reset. Events are a replay until the next.

---@return boolean
local function is_on()
  return vim.F.if_nil(toggled, require("lsp-agent.config").get().follow) == true
end

function M.toggle()
  toggled, target = not is_on(), nil
  require("lsp-agent.notify").quiet(
    toggled and "Following the agent from file to file." or "No longer following."
  )
end

---@param path string
---@return boolean
local function is_text_file(path)
  local stat = vim.uv.fs_stat(path)
  local file = stat and stat.type == "file" and stat.size <= MAX_BYTES and io.open(path, "rb")
  if not file then
    return false
  end
  local head = file:read(1024) or ""
  file:close()
  return not head:find("%z")
end

---@param win integer
---@param path string
---@param line? integer
local function show(win, path, line)
  local buf = vim.fn.bufadd(path)
  require("lsp-agent.serve.unseen").load_quietly(buf)
  vim.bo[buf].buflisted = true
  api.nvim_win_call(win, function()
    vim.cmd("normal! m'")
    vim.cmd("silent hide buffer " .. buf)
    if line then
      vim.fn.cursor(math.min(line, vim.fn.line("$")), 1)
      vim.cmd("normal! zvzz")
    end
  end)
  require("lsp-agent.buffers").on_enter()
end

local function go()
  local win = target and require("lsp-agent.windows").editing_window(vim.fn.tabpagenr())
  local is_busy = api.nvim_get_mode().mode ~= "n" or vim.uv.now() - last_key < IDLE_MS
  if target and (win == api.nvim_get_current_win() and is_busy or vim.fn.getcmdwintype() ~= "") then
    vim.defer_fn(go, RETRY_MS)
    return
  end
  local place = target
  target = nil
  if place and win and not vim.wo[win].diff and is_text_file(place.path) then
    show(win, place.path, place.line)
  end
end

---@param event lspagent.Event
---@return string? path
---@return integer? line From 1.
local function place_of(event)
  if event.type == "toolCall" and not event.parent and (event.kind == "read" or event.kind == "edit") then
    return event.path
  elseif event.type == "toolResult" and event.edits[1] then
    return event.edits[1].path, event.edits[1].line + 1
  elseif event.type == "question" and event.files[1] then
    local file, lines = event.files[1], require("lsp-agent.text").lines
    local first = require("lsp-agent.differences").lines(lines(file.before or ""), lines(file.after or ""))[1]
    return file.path, first and first.old + 1
  end
end

---@param event lspagent.Event
function M.on_event(event)
  local status = state.status
  replaying = event.type == "reset" and status or replaying
  if
    not status
    or status == replaying
    or status.state == "idle"
    or event.conversation ~= state.front
    or not is_on()
  then
    return
  elseif event.type == "turnEnd" and api.nvim_get_mode().mode ~= "n" then
    target = nil -- It would come as a surprise, long after.
  end
  local path, line = place_of(event)
  if path and vim.fs.relpath(status.cwd, path) then
    local is_waiting = target ~= nil
    target = { path = path, line = line }
    if not is_waiting then
      go()
    end
  end
end

vim.on_key(function(_, typed)
  last_key = typed ~= "" and vim.uv.now() or last_key
end, NAMESPACE)

return M
