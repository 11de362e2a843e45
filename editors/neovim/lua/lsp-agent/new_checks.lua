-- The checks that the agent has just made, and the key that saves one to the project.

local keys = require("lsp-agent.keys")
local state = require("lsp-agent.state")

local M = {}

local unsaved = {} ---@type lspagent.NoticeEvent[] Oldest first.

---@param conversation string
---@return lspagent.NoticeEvent?
local function latest(conversation)
  return vim.iter(unsaved):rfind(function(notice)
    return notice.conversation == conversation
  end)
end

local function redraw()
  require("lsp-agent.lending").sync()
  require("lsp-agent.chat.panel").current():changed()
end

---@param is_settled fun(notice: lspagent.NoticeEvent): boolean
local function forget(is_settled)
  local count = #unsaved
  unsaved = vim.tbl_filter(function(notice)
    return not is_settled(notice)
  end, unsaved)
  if #unsaved < count then
    redraw()
  end
end

---@param event lspagent.Event
function M.on_event(event)
  if event.type == "notice" and event.topic == "check" and event.level == "info" and event.offers[1] then
    table.insert(unsaved, event)
    redraw()
  elseif event.type == "reset" or event.type == "closed" or event.type == "prompt" and not event.queued then
    forget(function(notice)
      return notice.conversation == event.conversation
    end)
  end
end

---A command is being sent. It may be one of a check's offers, or an undo that has no number.
---@param text string
---@param conversation? string
function M.on_command(text, conversation)
  conversation = conversation or state.front
  local undone = text == "/undo check" and latest(conversation)
  forget(function(notice)
    return notice == undone
      or notice.conversation == conversation
        and vim.iter(notice.offers):any(function(offer)
          return offer.text == text
        end)
  end)
end

---@param conversation string
---@return string? key
---@return string? command What the key sends.
function M.hint(conversation)
  local notice, key = latest(conversation), keys.label("save_check")
  if notice and key then
    return key, notice.offers[1].text
  end
end

function M.save()
  local notice = latest(state.front)
  if notice then
    require("lsp-agent.send").prompt(notice.offers[1].text, { to = { conversation = notice.conversation } })
  else
    require("lsp-agent.notify").quiet("There is no new check to save.", nil, "(:Agent checks)")
  end
end

require("lsp-agent.lending").offer({ save_check = M.save }, function()
  return latest(state.front) ~= nil
end)

return M
