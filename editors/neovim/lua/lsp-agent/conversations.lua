-- The open conversations of all projects: their names, which to reopen after a restart, and the picker.

local client = require("lsp-agent.client")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local M = {}

local SIGNS = { idle = " ", working = "●", waiting = "?" }

local last ---@type lspagent.Status? Unlike `state.status`, it outlasts the server.
local current = {} ---@type table<string, string> Each project's current conversation, by root.
local worktrees = {} ---@type table<string, string> A project's root, by the folder of one of its worktrees.
local inline = {} ---@type table<string, true>

---@return lspagent.OpenConversation[]
function M.all()
  return state.status and state.status.conversations or {}
end

---@return lspagent.OpenConversation[] # Those with a turn running, whether it works or waits.
function M.busy()
  return vim.tbl_filter(function(one)
    return one.state ~= "idle"
  end, M.all())
end

---@param id string
---@return lspagent.OpenConversation?
function M.find(id)
  return vim.iter(M.all()):find(function(one)
    return one.id == id
  end)
end

---@param id string
---@param width? integer
---@return string
function M.title(id, width)
  local found = M.find(id)
  return text.one_line(found and found.name ~= "" and found.name or "Untitled", width)
end

---@return lspagent.Address # Of the conversation in front. An empty one has another id after a restart.
function M.front()
  return state.status and { conversation = state.front } or { root = last and last.root }
end

---@param path string
---@return string? root The project, if this is in a worktree of a conversation that has been in front.
function M.project_of_worktree(path)
  for folder, root in pairs(worktrees) do
    if vim.fs.relpath(folder, path) then
      return root
    end
  end
end

---The server has opened this conversation for a code action. The user expects its questions in the file.
---@param id string
function M.set_inline(id)
  inline[id] = true
end

---@param id string
---@return boolean # True until the user switches to it.
function M.is_inline(id)
  return inline[id] == true
end

---@param status lspagent.Status
function M.on_status(status)
  last, current[status.root], inline[status.conversation.id] = status, status.conversation.id, nil
  if status.cwd ~= status.root then
    worktrees[status.cwd] = status.root
  end
end

---@param event lspagent.Event
function M.on_event(event)
  if event.type == "reset" and event.replaces == current[event.root] then
    current[event.root] = event.conversation
  elseif event.type == "closed" then
    inline[event.conversation] = nil
  end
end

---@return string[] ids Each project's current one comes first.
function M.to_resume()
  local ids = vim.tbl_values(current)
  for _, one in ipairs(last and last.conversations or {}) do
    if not vim.list_contains(ids, one.id) then
      table.insert(ids, one.id)
    end
  end
  return ids
end

---@param id string
---@param after? fun() Runs once it is in front.
function M.switch(id, after)
  client.execute("switch", { conversation = id }, after)
end

---@param one lspagent.OpenConversation
---@return string
local function describe(one)
  local place = vim.fs.basename(one.root) .. (one.worktree and ", worktree " .. one.worktree or "")
  local title = M.title(one.id, 40) .. (one.id == state.front and " (this one)" or "")
  return text.one_line(("%s · %s · %s · %d%%"):format(title, one.state, place, one.percent))
end

function M.pick()
  local panel = require("lsp-agent.chat.panel")
  local items = vim.tbl_map(function(one)
    return {
      label = SIGNS[one.state] .. " " .. describe(one),
      choose = function()
        M.switch(one.id, panel.open)
      end,
    }
  end, M.all())
  for _, new in ipairs({
    { "New conversation", "/new" },
    { "New conversation in a worktree", "/new worktree" },
  }) do
    table.insert(items, {
      label = "+ " .. new[1],
      choose = function()
        require("lsp-agent.send").prompt(new[2], { to = M.front() })
        panel.open()
      end,
    })
  end
  vim.ui.select(items, {
    prompt = "Conversations",
    kind = "lsp-agent.switch",
    format_item = function(item)
      return item.label
    end,
  }, function(item)
    if item then
      item.choose()
    end
  end)
end

return M
