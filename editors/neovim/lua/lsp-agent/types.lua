---@meta
-- The server's messages, as docs/protocol.md defines them. A null is nil here.

---@class lspagent.Meter
---@field used integer
---@field window integer
---@field percent integer
---@field level "ok"|"warn"|"high"
---@field compactsAt integer

---@class lspagent.Status
---@field state "idle"|"working"|"waiting"
---@field mode string
---@field model string
---@field conversation { id: string, name: string }
---@field root string
---@field folder string
---@field git? { branch: string, edited: integer, untracked: integer, worktree: string? }
---@field context lspagent.Meter
---@field instructions string[]
---@field pending { id: string, title: string }[]
---@field costUsd? number
---@field line string

---@class lspagent.Offer
---@field title string
---@field text string
---@field detail string

---@class lspagent.Question
---@field id string
---@field root string
---@field kind "edit"|"command"|"tool"|"plan"|"trust"|"save"
---@field title string
---@field reason string
---@field detail string
---@field files { path: string, before: string?, after: string? }[]
---@field rule? string

---One event. Which of the fields it has depends on its type.
---@class lspagent.Event: lspagent.Question
---@field type string
---@field conversation string
---@field text string
---@field attachments string[]
---@field queued boolean
---@field aside? string|boolean
---@field parent? string
---@field name string
---@field isError boolean
---@field choice string
---@field level "info"|"warning"|"error"
---@field topic string
---@field offers lspagent.Offer[]
---@field command string
---@field prompts string[]
---@field outcome string

---@class lspagent.Attachment
---@field label string
---@field text? string
---@field uri? string
---@field image? string
---@field mediaType? string

---@class lspagent.Hunk
---@field id string
---@field line integer
---@field removed string[]
---@field added string[]

---@class lspagent.ReviewFile
---@field uri string
---@field status "changed"|"created"|"deleted"|"moved"
---@field from? string
---@field hunks lspagent.Hunk[]

---@class lspagent.Breakdown: lspagent.Meter
---@field categories { name: string, label: string, tokens: integer }[]
---@field instructions { path: string, reason: string, tokens: integer }[]
---@field items { id: integer, category: string, title: string, tokens: integer, droppable: boolean }[]
---@field history { tokens: integer, compacted: boolean }[]
---@field cacheHitRate? number
---@field costUsd? number
---@field advice lspagent.Offer[]
