-- Which question the text in the prompt box answers: only one that the user saw before they began to type.

local config = require("lsp-agent.config")

local M = {}

---@class lspagent.Sighting
---@field question lspagent.QuestionEvent
---@field readable boolean It has been in view for long enough.
---@field earlier string The first character of what was in the box when it came into view.

local seen ---@type lspagent.Sighting?

---@param view lspagent.View
---@param win integer The conversation's window.
---@param typed string
function M.look(view, win, typed)
  if seen and not view.conversation:is_open(seen.question.id) then
    seen = nil
  end
  local question = not seen and view:question_in_view(win)
  if question then
    local delay = config.get().answer_delay
    local sighting = { question = question, readable = delay <= 0, earlier = vim.trim(typed):sub(1, 1) }
    seen = sighting
    vim.defer_fn(function()
      sighting.readable = true
      require("lsp-agent.chat.panel").refresh()
    end, delay)
  end
end

---The box has been emptied, or has been given text that the user did not type now.
---@param text string
function M.restart(text)
  if seen then
    seen.earlier = vim.trim(text):sub(1, 1)
  end
end

function M.forget()
  seen = nil
end

---@param typed string
---@return lspagent.QuestionEvent?
function M.question(typed)
  typed = vim.trim(typed)
  if not seen or not seen.readable or typed:find("^!") or require("lsp-agent.send").command_in(typed) then
    return nil
  elseif typed:sub(1, 1) ~= seen.earlier then
    seen.earlier = ""
  end
  return seen.earlier == "" and seen.question or nil
end

return M
