-- What the plugin knows at present. It loads nothing, so that a statusline can read it for free.

---@class lspagent.State
---@field status? lspagent.Status The focused project's snapshot.
---@field active? integer The file buffer that last had the focus.
---@field conversations table<string, string> Conversation ids by project root, to reopen after a restart.
local state = { conversations = {} }

return state
