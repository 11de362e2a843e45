-- Sends what the user typed. The server says which slash commands have a picker or take attachments.

local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local notify = require("lsp-agent.notify")
local send = require("lsp-agent.send")
local text = require("lsp-agent.text")

local M = {}

---@class lspagent.Input
---@field to? lspagent.Address
---@field selection? lspagent.Selection
---@field answers? string The id of the question that the text answers.
---@field interactive? boolean A command with no argument may open a view, a picker or an input box.

---Neovim has a better view than the server's text for these commands.
---@type table<string, fun()>
local VIEWS = {
  context = function()
    require("lsp-agent.context").open()
  end,
  changes = function()
    require("lsp-agent.review").list()
  end,
  switch = conversations.pick,
}

---@param name string The command's.
---@param title string
---@param offers lspagent.Offer[]
---@param to lspagent.Address
local function choose(name, title, offers, to)
  vim.ui.select(offers, {
    prompt = text.one_line(title),
    kind = "lsp-agent." .. name,
    format_item = function(offer)
      return text.one_line(offer.title .. (offer.detail ~= "" and " · " .. offer.detail or ""))
    end,
  }, function(offer)
    if offer and #offer.variants > 0 then
      vim.cmd.redraw() -- Or Neovim's own picker is drawn below the previous one.
      choose(name, offer.title, offer.variants, to)
    elseif offer then
      send.prompt(offer.text, { to = to })
    end
  end)
end

---@param command lspagent.CommandInfo
local function pick(command)
  local to = conversations.front()
  client.request("lspAgent/choices", vim.tbl_extend("force", to, { command = command.name }), function(offers)
    if #offers == 0 then
      return notify.quiet(("/%s has nothing to choose from."):format(command.name))
    end
    choose(command.name, assert(command.picker), offers, to)
  end)
end

---Offer the ways back to before a prompt.
---@param prompt lspagent.PromptEvent
---@param to lspagent.Address
function M.rewind(prompt, to)
  client.request(
    "lspAgent/choices",
    vim.tbl_extend("force", to, { command = "rewind", prompt = prompt.id }),
    function(offers)
      choose("rewind", ("Rewind to before “%s”"):format(text.one_line(prompt.text, 40)), offers, to)
    end
  )
end

---@param command lspagent.CommandInfo
---@param input lspagent.Input
local function ask(command, input)
  local to = conversations.front()
  vim.ui.input({ prompt = text.one_line(assert(command.asks)):gsub("%.$", "") .. ": " }, function(argument)
    if argument then
      M.submit(("/%s %s"):format(command.name, argument), { to = to, selection = input.selection })
    end
  end)
end

---@param command lspagent.CommandInfo
---@return fun(command: lspagent.CommandInfo, input: lspagent.Input)?
local function dialog_of(command)
  local needs_argument = command.asks and not vim.startswith(command.hint, "[")
  return VIEWS[command.name] or command.picker and pick or needs_argument and ask or nil
end

---@param typed string A prompt or a slash command.
---@param input lspagent.Input
---@return boolean # False if there is no server.
function M.submit(typed, input)
  local name, argument = send.command_in(typed)
  local function forward(attach)
    return send.prompt(
      typed,
      { to = input.to, selection = input.selection, attach = attach, answers = input.answers }
    )
  end
  if not name and client.get() then
    return client.when_ready(function() -- An earlier command may yet take the attachments.
      forward(true)
    end)
  elseif not name then
    return forward(true)
  end
  require("lsp-agent.buffers").sync_focus()
  return client.request_first("lspAgent/commands", input.to or {}, function(commands)
    local command = vim.iter(commands):find(function(one)
      return one.name == name
    end) --[[@as lspagent.CommandInfo?]]
    local dialog = command and argument == "" and input.interactive and dialog_of(command)
    if command and dialog then
      vim.cmd.stopinsert()
      vim.schedule(function() -- A dialog may block, and later messages wait for this function.
        dialog(command, input)
      end)
    else
      forward(command and command.isPrompt and argument ~= "")
    end
  end)
end

return M
