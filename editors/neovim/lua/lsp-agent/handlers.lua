-- Hands each message from the server to the modules that draw or serve it.

require("lsp-agent.answers") -- It offers its keys.
local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local notify = require("lsp-agent.notify")
local state = require("lsp-agent.state")

local M = {}

---@param name string
---@param data any
local function announce(name, data)
  vim.api.nvim_exec_autocmds("User", { pattern = name, data = data, modeline = false })
end

---Files that were loaded for a turn stay loaded while any turn may need them.
---@param ended? string A conversation that the status still shows as working.
local function unload_if_idle(ended)
  for _, one in ipairs(conversations.busy()) do
    if one.id ~= ended then
      return
    end
  end
  require("lsp-agent.serve.unseen").unload_all()
end

local restarted = false -- Until the first status of the next server.

---@param status? lspagent.Status
local function on_status(status)
  local panel, before = require("lsp-agent.chat.panel"), state.front
  state.status = status
  if status then
    conversations.on_status(status)
    panel.on_status(status, restarted)
    restarted = false
  end
  if state.front ~= before then
    require("lsp-agent.questions").on_switch(before)
  end
  unload_if_idle()
  panel.refresh()
  require("lsp-agent.review").on_status()
  require("lsp-agent.lending").on_status()
  require("lsp-agent.context").refresh()
  announce("LspAgentStatus", status)
  vim.cmd("redrawstatus!")
end

---What a background conversation has to say. It never opens a window.
---@param event lspagent.NoticeEvent
local function tell_background(event)
  local questions = require("lsp-agent.questions")
  if event.topic == "background" and questions.of(event.conversation) then
    notify.quiet(event.text, vim.log.levels.WARN, "(:Agent question)")
  elseif event.topic == "background" and not require("lsp-agent.hover").shows(event.conversation) then
    notify.quiet(event.text, nil, "(:Agent switch)")
  elseif event.topic == "revert" or event.topic == "check" or event.level == "error" then
    notify.quiet(event.text, event.level ~= "info" and vim.log.levels.WARN or nil)
  end
end

---What the user would otherwise miss, with the chat out of sight.
---@param event lspagent.Event
local function tell_unseen(event)
  local panel, send = require("lsp-agent.chat.panel"), require("lsp-agent.send")
  local key, command = require("lsp-agent.new_checks").hint(event.conversation)
  local saving = key and ("(%s %s)"):format(key, command)
  if event.type == "question" then
    notify.quiet(event.title, vim.log.levels.WARN, "(waiting: :Agent question)")
  elseif event.type == "notice" and event.topic ~= "resume" then
    local is_info = event.level == "info"
    if is_info and event.topic == "progress" then
      return -- It is shown as LSP progress.
    end
    notify.quiet(
      event.text,
      not is_info and vim.log.levels.WARN or nil,
      not is_info and "(see :Agent)" or saving
    )
  elseif event.type == "prompt" and send.origin(event.id) == "command" then
    panel.reveal()
  elseif event.type == "output" then
    local short = #event.offers == 0 and not vim.trim(event.text):find("\n")
    if event.command == "resume" then
      panel.reveal()
    elseif short and vim.api.nvim_strwidth(event.text) < vim.v.echospace - 8 then
      notify.quiet(event.text, nil, saving)
    elseif event.command ~= "plan" then -- The user has just approved it.
      panel.open()
    end
  elseif event.type == "turnEnd" and event.outcome == "done" and send.origin(event.prompts[1]) ~= "hover" then
    if #event.broken == 0 then -- Otherwise its warning stays on the screen.
      notify.quiet("Done. " .. event.text, nil, saving)
    end
  end
end

---@param event lspagent.Event
local function on_event(event)
  local panel = require("lsp-agent.chat.panel")
  conversations.on_event(event)
  panel.on_event(event)
  require("lsp-agent.new_checks").on_event(event)
  if
    event.type == "notice"
    and (event.topic == "background" or event.conversation ~= state.front)
    and state.front ~= ""
  then
    tell_background(event --[[@as lspagent.NoticeEvent]])
  elseif not panel.is_open() and (event.conversation == state.front or state.front == "") then
    tell_unseen(event)
  end
  require("lsp-agent.questions").on_event(event)
  require("lsp-agent.hover").on_event(event)
  require("lsp-agent.diff").on_event(event)
  require("lsp-agent.follow").on_event(event)
  if event.type == "closed" then
    require("lsp-agent.review").update({ root = event.root, conversation = event.conversation, files = {} })
  elseif event.type == "turnEnd" and not event.aside then
    unload_if_idle(event.conversation)
  elseif event.type == "output" then
    require("lsp-agent.context").refresh() -- A pin leaves the status as it is.
  end
  announce("LspAgentEvent", event)
end

function M.on_exit()
  require("lsp-agent.questions").forget_all()
  require("lsp-agent.review").forget_all()
  require("lsp-agent.hover").close()
  require("lsp-agent.chat.panel").interrupt_all()
  on_status(nil)
  restarted = true
end

---@param params lsp.ShowDocumentParams
local function show_document(params)
  if params.external and params.uri:match("^https?://") then
    local opener, why = vim.ui.open(params.uri)
    if not opener then
      notify.warn(("Cannot open %s in a browser. %s"):format(params.uri, why))
    end
    return { success = opener ~= nil }
  end
  if not vim.startswith(params.uri, "file:") then
    return { success = false }
  end
  local line = params.selection and params.selection.start.line + 1
  require("lsp-agent.windows").open_file(vim.uri_to_fname(params.uri), line)
  return { success = true }
end

---@return table<string, lsp.Handler>
function M.for_client()
  return vim.tbl_map(function(handler)
    return function(_, params)
      return handler(client.without_nulls(params))
    end
  end, {
    ["lspAgent/status"] = on_status,
    ["lspAgent/event"] = on_event,
    ["lspAgent/review"] = require("lsp-agent.review").update,
    ["lspAgent/save"] = require("lsp-agent.serve.disk").save,
    ["lspAgent/reload"] = require("lsp-agent.serve.disk").reload,
    ["lspAgent/diagnostics"] = require("lsp-agent.serve.diagnostics").serve,
    ["lspAgent/navigate"] = require("lsp-agent.serve.navigate").serve,
    ["workspace/applyEdit"] = require("lsp-agent.serve.edits").serve,
    ["window/showDocument"] = show_document,
    ["workspace/codeLens/refresh"] = not vim.lsp.codelens.enable
        and require("lsp-agent.buffers").refresh_lenses
      or nil,
  })
end

return M
