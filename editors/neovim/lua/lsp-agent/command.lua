-- `:Agent` and its completion. A subcommand that is not defined here is the server's slash command.

local answers = require("lsp-agent.answers")
local attachments = require("lsp-agent.attachments")
local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local input = require("lsp-agent.input")
local notify = require("lsp-agent.notify")
local panel = require("lsp-agent.chat.panel")
local questions = require("lsp-agent.questions")
local review = require("lsp-agent.review")
local selections = require("lsp-agent.selection")
local send = require("lsp-agent.send")

local M = {}

---@class lspagent.Call
---@field text string What follows the subcommand.
---@field selection? lspagent.Selection
---@field bang boolean

local WHOLE_FILE = { test = true, review = true } -- With no range. The other actions take the cursor's line.
local WORDS = {
  allow = { "all" },
  keep = { "file", "all" },
  revert = { "file", "all" },
  attach = { "quickfix", "loclist", "diagnostics" },
}

---@param call lspagent.Call
---@return lspagent.Selection?
local function in_file(call)
  local selection = call.selection or selections.at_cursor()
  if selection and require("lsp-agent.buffers").is_file(selection.buf) then
    return selection
  end
  notify.warn("That needs a file. For other text, use :Agent ask.")
end

---@type table<string, fun(call: lspagent.Call)>
local SUBCOMMANDS = {
  close = panel.close,
  question = questions.show,
  amend = answers.amend,
  diff = require("lsp-agent.diff").open,
  follow = require("lsp-agent.follow").toggle,
  restart = client.restart,
  install = require("lsp-agent.install").install,
}

for _, name in ipairs({ "toggle", "open" }) do
  WORDS[name] = require("lsp-agent.config").LAYOUTS
  SUBCOMMANDS[name] = function(call)
    if call.text ~= "" and not vim.list_contains(WORDS[name], call.text) then
      return notify.warn(("The layouts are %s."):format(table.concat(WORDS[name], ", ")))
    end
    panel[name](call.text ~= "" and call.text or nil)
  end
end

function SUBCOMMANDS.ask(call)
  if call.text ~= "" then
    require("lsp-agent.chat.prompt").remember(call.text)
    input.submit(call.text, { selection = call.selection })
    return panel.follow()
  elseif call.selection then
    panel.open()
    attachments.add_selection(call.selection)
  end
  panel.focus_prompt()
end

function SUBCOMMANDS.attach(call)
  if call.text == "" then
    attachments.add_selection(call.selection or selections.of_lines(vim.fn.bufnr(), 1, vim.fn.line("$")))
  elseif call.text == "quickfix" then
    attachments.add_list("quickfix list", vim.fn.getqflist())
  elseif call.text == "loclist" then
    attachments.add_list("location list", vim.fn.getloclist(0))
  elseif call.text == "diagnostics" then
    attachments.add_list("diagnostics", vim.diagnostic.toqflist(vim.diagnostic.get()))
  else
    attachments.add_image(call.text)
  end
end

function SUBCOMMANDS.detach()
  attachments.clear()
end

function SUBCOMMANDS.hover(call)
  local selection = in_file(call)
  if selection then
    require("lsp-agent.hover").ask(selection, call.text)
  end
end

for _, action in ipairs(send.ACTIONS) do
  SUBCOMMANDS[action] = function(call)
    local selection = in_file(call)
    if selection then
      send.action(action, selection, call.text, WHOLE_FILE[action] and not call.selection)
    end
  end
end

function SUBCOMMANDS.allow(call)
  if call.text == "all" then
    answers.give("all")
  else
    answers.give("allow", call.text)
  end
end

function SUBCOMMANDS.always(call)
  answers.always(call.text ~= "" and call.text or nil, call.bang)
end

function SUBCOMMANDS.deny(call)
  answers.give("deny", call.text)
end

function SUBCOMMANDS.cancel()
  local busy = conversations.busy()
  if #busy > 0 and not vim.list_contains(busy, conversations.find(require("lsp-agent.state").front)) then
    notify.quiet("Only other conversations are running.", nil, "(:Agent switch)")
  end
  client.execute("cancel", conversations.front())
end

---Unlike `/mode`, it goes to the next mode with no picker.
function SUBCOMMANDS.mode(call)
  send.prompt(vim.trim("/mode " .. call.text), {})
end

for _, verdict in ipairs({ "keep", "revert" }) do
  SUBCOMMANDS[verdict] = function(call)
    local lines = call.selection or { first = vim.fn.line("."), last = vim.fn.line(".") }
    review.decide(verdict, call.text, lines.first, lines.last)
  end
end

function SUBCOMMANDS.next()
  review.jump(1)
end

function SUBCOMMANDS.prev()
  review.jump(-1)
end

function SUBCOMMANDS.log()
  require("lsp-agent.windows").open_file(vim.lsp.log.get_filename(), math.huge)
end

---@param call vim.api.keyset.create_user_command.command_args
function M.run(call)
  local name, rest = vim.trim(call.args):match("^(%S*)%s*(.*)$")
  local selection = selections.of_command(call)
  local subcommand = SUBCOMMANDS[name == "" and (selection and "ask" or "toggle") or name]
  if subcommand then
    subcommand({ text = rest, selection = selection, bang = call.bang })
  else
    input.submit(
      vim.trim(("/%s %s"):format(name:gsub("^/", ""), rest)),
      { selection = selection, interactive = true }
    )
  end
end

---@return string[]
local function names()
  local found = vim.tbl_extend("keep", {}, SUBCOMMANDS)
  for _, command in ipairs(client.request_now("lspAgent/commands", vim.empty_dict()) or {}) do
    found[command.name] = true
  end
  return vim.fn.sort(vim.tbl_keys(found))
end

---@param word string
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(word, line)
  local function beginning(candidates)
    return vim.tbl_filter(function(candidate)
      return vim.startswith(candidate, word)
    end, candidates)
  end
  local name, rest = line:match("Ag?e?n?t?!?%s+(%S+)%s+(.*)$")
  if not name and not vim.startswith(word, "/") then
    return beginning(names())
  elseif WORDS[name] then
    return vim.list_extend(
      beginning(WORDS[name]),
      name == "attach" and vim.fn.getcompletion(word, "file") or {}
    )
  end
  local prompt = not name and word
    or SUBCOMMANDS[name] and rest
    or ("/%s %s"):format(name:gsub("^/", ""), rest)
  local result = client.request_now("lspAgent/complete", { text = prompt }) or { word = "", items = {} }
  return vim.tbl_map(function(item)
    return word:sub(1, math.max(#word - #result.word, 0)) .. item.text
  end, result.items)
end

return M
