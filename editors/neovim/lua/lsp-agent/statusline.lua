-- The status as a part of a statusline.

local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local M = {}

---@class lspagent.StatuslineOptions
---@field full? boolean The server's whole status line, or the output of the user's `statusLine` script.
---@field highlight? boolean False leaves the colour to the caller.

local GROUPS = { warn = "LspAgentWarn", high = "LspAgentHigh" }

---@return string?
function M.highlight()
  return state.status and GROUPS[state.status.context.level]
end

---@return string? # How many conversations of all projects wait for the user. Nil if none does.
function M.waiting()
  local count = 0
  for _, one in ipairs(state.status and state.status.conversations or {}) do
    count = count + (one.state == "waiting" and 1 or 0)
  end
  return count > 0 and count .. " waiting" or nil
end

---@param status lspagent.Status
---@return string
local function brief(status)
  local parts = { ("agent %d%%"):format(status.context.percent) }
  if status.mode ~= "default" then
    table.insert(parts, status.modeLabel)
  end
  if status.state == "working" then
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
  local function coloured(part, group)
    return group and options.highlight ~= false and ("%%#%s#%s%%*"):format(group, part) or part
  end
  local part = coloured(text.for_statusline(options.full and status.line or brief(status)), M.highlight())
  local waiting = M.waiting()
  if status.unreviewed > 0 then
    part = ("%s · %d to review"):format(part, status.unreviewed)
  end
  return waiting and part .. " · " .. coloured(waiting, "LspAgentQuestion") or part
end

return M
