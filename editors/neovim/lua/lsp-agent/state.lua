-- What the plugin knows at present. It loads nothing, so that a statusline can read it for free.

---@class lspagent.Known
---@field status? lspagent.Status The latest snapshot. Nil while the server is not running.
---@field front string The id of the conversation that the chat shows. Empty until the server has named one.
---@field active? integer The file buffer that last had the focus.
local state = { front = "" }

return state
