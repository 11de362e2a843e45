-- Sends prompts, slash commands and code actions.

local attachments = require("lsp-agent.attachments")
local buffers = require("lsp-agent.buffers")
local client = require("lsp-agent.client")
local positions = require("lsp-agent.positions")

local M = {}

M.ACTIONS = { "explain", "fix", "edit", "test", "document", "review" }

-- Plugins that switch the Python environment change these after the server has started.
local VARIABLES = { "PATH", "VIRTUAL_ENV", "CONDA_PREFIX" }

---@alias lspagent.Origin "chat"|"hover"|"command" Where the user expects the answer.

local origins = {} ---@type table<string, lspagent.Origin>
local sent = 0

---@param id? string
---@return lspagent.Origin? origin Nil for a prompt of an earlier run, which is being replayed.
function M.origin(id)
  return origins[id]
end

local function share_environment()
  local variables = vim.empty_dict()
  for _, name in ipairs(VARIABLES) do
    variables[name] = vim.env[name]
  end
  for _, root in ipairs(client.folders()) do
    client.notify("lspAgent/environment", { root = root, variables = variables })
  end
end

---@param command string
---@param argument table
---@param origin lspagent.Origin
---@param on_result? fun(result?: { conversation: string })
---@return string? id Nil if there is no server.
local function submit(command, argument, origin, on_result)
  if argument.uri and not argument.conversation then
    buffers.refocus()
  else
    buffers.sync_focus()
  end
  sent = sent + 1
  argument.id = ("nvim-%d-%d-%d"):format(vim.uv.os_getpid(), os.time(), sent)
  origins[argument.id] = origin
  if not client.when_ready(share_environment) then
    return nil
  end
  client.execute(command, argument, on_result)
  return argument.id
end

---During a turn, the server gives a code action a conversation of its own, and the chat is left as it is.
---@param command string
---@param argument table
---@param origin "chat"|"hover"
---@return string? id
local function submit_action(command, argument, origin)
  return submit(command, argument, origin, function(result)
    if result then
      require("lsp-agent.conversations").set_inline(result.conversation)
      require("lsp-agent.preview").draw()
      if origin == "chat" then
        require("lsp-agent.notify").quiet("Working on it in the background.")
      end
    elseif origin == "chat" then
      require("lsp-agent.chat.panel").reveal()
      require("lsp-agent.chat.panel").follow()
    end
  end)
end

---@param text string
---@return string? name Nil unless it has the form of a slash command.
---@return string? argument
function M.command_in(text)
  return (text .. " "):match("^/([%w:._-]+)%s+(.*)$")
end

---Send a prompt or a slash command as it is. With no selection, the server adds the file in focus.
---@param text string
---@param options { to?: lspagent.Address, selection?: lspagent.Selection, attach?: boolean, answers?: string }
---@return boolean sent
function M.prompt(text, options)
  local to, selection = options.to or {}, options.selection
  local argument = vim.tbl_extend("force", to, {
    text = text,
    answers = options.answers or false,
    attachments = options.attach and vim.list_slice(attachments.pending(to.conversation)) or {},
  })
  if selection and buffers.is_file(selection.buf) then
    argument.uri, argument.range = vim.uri_from_bufnr(selection.buf), selection.range
  elseif selection then
    local attachment = attachments.of_selection(selection)
    if not attachment then
      return false
    end
    table.insert(argument.attachments, attachment)
  end
  local origin = M.command_in(text) and "command" or "chat"
  if not submit("prompt", argument, origin) then
    return false
  end
  require("lsp-agent.new_checks").on_command(text, to.conversation)
  if options.attach then
    attachments.clear(to.conversation)
  end
  if origin == "chat" then
    require("lsp-agent.chat.panel").reveal(true)
  end
  return true
end

---@class lspagent.ActionArgument
---@field uri string
---@field range? lsp.Range Nil for the whole file.
---@field text? string
---@field diagnostics? lsp.Diagnostic[]

---@param action string
---@param argument lspagent.ActionArgument
local function run_action(action, argument)
  if action ~= "edit" or argument.text then
    submit_action(action, argument, "chat")
    return
  end
  vim.ui.input({ prompt = "Edit: " }, function(text)
    if text and vim.trim(text) ~= "" then
      submit_action(action, vim.tbl_extend("force", argument, { text = text }), "chat")
    end
  end)
end

---@param selection lspagent.Selection
---@param text string
---@return lspagent.ActionArgument
local function about(selection, text)
  return {
    uri = vim.uri_from_bufnr(selection.buf),
    range = selection.range,
    text = text ~= "" and text or nil,
  }
end

---@param action string One of `ACTIONS`.
---@param selection lspagent.Selection
---@param text string
---@param whole_file boolean
function M.action(action, selection, text, whole_file)
  local argument = about(selection, text)
  argument.diagnostics = action == "fix" and positions.diagnostics(selection.buf, selection.range) or nil
  argument.range = not whole_file and argument.range or nil
  run_action(action, argument)
end

---@param selection lspagent.Selection
---@param question string
---@return string? id
function M.for_hover(selection, question)
  return submit_action("explain", about(selection, question), "hover")
end

---The commands that the server's code actions carry.
---@return table<string, fun(command: lsp.Command)>
function M.code_action_commands()
  local commands = {
    ["lspAgent.prompt"] = function(command)
      submit_action("prompt", client.without_nulls(command.arguments[1]), "chat")
    end,
  }
  for _, action in ipairs(M.ACTIONS) do
    commands["lspAgent." .. action] = function(command)
      run_action(action, client.without_nulls(command.arguments[1]))
    end
  end
  return commands
end

---Neovim shows a server only its own diagnostics, but Fix is for those of the others.
---@param params lsp.CodeActionParams
---@return lsp.CodeActionParams
function M.with_all_diagnostics(params)
  local buf = buffers.find(vim.uri_to_fname(params.textDocument.uri))
  if not buf then
    return params
  end
  local context = { diagnostics = positions.diagnostics(buf, params.range) }
  return vim.tbl_extend("force", params, { context = vim.tbl_extend("keep", context, params.context or {}) })
end

return M
