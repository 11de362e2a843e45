-- The title bars of the conversation's window and of the prompt's.

local conversations = require("lsp-agent.conversations")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

---@param width integer
---@return string bar Who waits, and the status line less as many of its first parts as do not fit.
function M.chat(width)
  local statusline, chunks = require("lsp-agent.statusline"), { { " " } }
  local parts = vim.split(state.status and state.status.line or "", " · ", { plain = true })
  local function add(part, group)
    table.insert(chunks, { part, group })
    width = width - api.nvim_strwidth(part)
  end
  local waiting, several = statusline.waiting(), #conversations.all() > 1
  if waiting and several then
    add(waiting, "LspAgentQuestion")
    add((" %s  "):format(require("lsp-agent.keys").label("question") or ":Agent question"), "LspAgentKey")
  end
  if several then -- Which one this is matters more than the rest.
    if parts[1] == assert(state.status).conversation.name then
      table.remove(parts, 1)
    end
    add(conversations.title(state.front, math.max(math.min(width - 9, 30), 4)), "LspAgentUser")
    add(" · ")
  end
  while #parts > 1 and api.nvim_strwidth(table.concat(parts, " · ")) >= width - 1 do
    table.remove(parts, 1)
  end
  return windows.bar(chunks)
    .. "%<"
    .. windows.bar({ { table.concat(parts, " · "), statusline.highlight() } })
end

---@param question lspagent.QuestionEvent
---@param width integer
---@return string
local function answer_bar(question, width)
  local key = require("lsp-agent.keys").label("send") or ""
  local how = question.options[1] and "in your own words" or "yes, or what to do instead"
  local chunks = { { " " .. key, "LspAgentKey" }, { " answers: ", "LspAgentQuestion" } }
  return windows.bar(chunks)
    .. windows.bar({ { text.cut(how, math.max(width - #key - 11, 1)), "LspAgentMuted" } })
end

---@param width integer
---@param typed string
---@return string
function M.prompt(width, typed)
  local question = require("lsp-agent.chat.answering").question(typed)
  if question then
    return answer_bar(question, width)
  end
  local status, buffers = state.status, require("lsp-agent.buffers")
  local active = status and buffers.active_in(status.root) or not status and buffers.active() or nil
  local chunks = { { " " } }
  if not status then
    table.insert(chunks, { "not connected", "LspAgentMuted" })
  elseif #status.pending > 0 then
    table.insert(chunks, { "waiting for you", "LspAgentQuestion" })
    if typed:find("^%s*[^%s/!]") then
      table.insert(chunks, { " · this will be queued", "LspAgentMuted" })
    end
  else
    table.insert(
      chunks,
      status.state == "idle" and { "ready", "LspAgentOk" } or { "working…", "LspAgentTool" }
    )
  end
  if status and status.mode ~= "default" then
    table.insert(chunks, { " · " .. status.modeLabel, "LspAgentKey" })
  end
  local labels = { active and text.short_path(api.nvim_buf_get_name(active)) }
  for _, attachment in ipairs(require("lsp-agent.attachments").pending()) do
    if not vim.list_contains(labels, "+ " .. attachment.label) then
      table.insert(labels, "+ " .. attachment.label)
    end
  end
  return windows.bar(chunks) .. "  %<" .. windows.bar({ { table.concat(labels, "  "), "LspAgentMuted" } })
end

return M
