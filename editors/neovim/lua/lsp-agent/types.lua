---@meta
-- What the plugin sends, as docs/protocol.md defines it. What the server sends is in generated.lua.

---@class lspagent.Attachment
---@field label string
---@field text? string
---@field uri? string
---@field image? string
---@field mediaType? string

---Where a message goes. With neither field, that is the current conversation of the focused project.
---@class lspagent.Address
---@field conversation? string
---@field root? string
