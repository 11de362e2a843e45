-- The status as a part of a statusline.

local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local M = {}

---@class lspagent.StatuslineOptions
---@field full? boolean The server's whole status line, or the output of the user's `statusLine` script.
---@field highlight? boolean False leaves the colour to the caller.

local GROUPS = { warn = "LspAgentWarn", high = "LspAgentHigh" }
local MODES = { acceptEdits = "accept edits" }

---@return string?
function M.highlight()
  return state.status and GROUPS[state.status.context.level]
end

---@param mode string
---@return string
function M.mode_name(mode)
  return MODES[mode] or mode
end

---@param status lspagent.Status
---@return string
local function brief(status)
  local parts = { ("agent %d%%"):format(status.context.percent) }
  if status.mode ~= "default" then
    table.insert(parts, M.mode_name(status.mode))
  end
  if #status.pending > 0 then
    table.insert(parts, text.count(#status.pending, "question"))
  elseif status.state ~= "idle" then
    table.insert(parts, status.state)
  end
  return table.concat(parts, " · ")
end

---@param options? lspagent.StatuslineOptions
---@return string
function M.part(options)
  local status = state.status
  if not status then
    return ""
  end
  options = options or {}
  local part = text.for_statusline(options.full and status.line or brief(status))
  local group = options.highlight ~= false and M.highlight()
  return group and ("%%#%s#%s%%*"):format(group, part) or part
end

return M
