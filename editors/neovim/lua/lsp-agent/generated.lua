---@meta
-- Generated from lsp_agent/api by scripts/generate_types.py. Do not edit.
-- A null is nil here.

---@alias lspagent.State "idle" | "working" | "waiting"

---@alias lspagent.Level "ok" | "warn" | "high"

---@alias lspagent.Mode "default" | "acceptEdits" | "auto" | "plan" | "dontAsk" | "bypassPermissions"

---@alias lspagent.TurnOutcome "done" | "cancelled" | "error" | "max_turns" | "max_budget"

---@alias lspagent.CallKind "read" | "search" | "edit" | "command" | "fetch" | "agent" | "other"

---@alias lspagent.CallState "done" | "failed" | "denied" | "held" | "cancelled"

---@class lspagent.Status
---@field state lspagent.State
---@field mode lspagent.Mode
---@field modeLabel string
---@field model string
---@field conversation lspagent.ConversationName
---@field root string
---@field cwd string
---@field folder string
---@field git lspagent.GitStatus | nil
---@field context lspagent.Meter
---@field instructions string[]
---@field pending lspagent.PendingQuestion[]
---@field costUsd number
---@field line string
---@field effort string | nil
---@field conversations lspagent.OpenConversation[]
---@field unreviewed integer

---@class lspagent.ConversationName
---@field id string
---@field name string

---@class lspagent.GitStatus
---@field branch string | nil
---@field edited integer
---@field untracked integer
---@field worktree string | nil

---@class lspagent.Meter
---@field used integer
---@field window integer
---@field percent integer
---@field level lspagent.Level
---@field compactsAt integer

---@class lspagent.PendingQuestion
---@field id string
---@field title string

---@class lspagent.OpenConversation
---@field id string
---@field name string
---@field state lspagent.State
---@field root string
---@field worktree string | nil
---@field percent integer

---@class lspagent.Review
---@field root string
---@field conversation string
---@field files lspagent.ReviewEntry[]

---@class lspagent.ReviewEntry
---@field uri string
---@field status "changed" | "created" | "deleted" | "moved"
---@field from string | nil
---@field hunks lspagent.Hunk[]

---@class lspagent.Hunk
---@field id string
---@field line integer
---@field removed string[]
---@field added string[]

---@class lspagent.Breakdown
---@field used integer
---@field window integer
---@field percent integer
---@field level lspagent.Level
---@field compactsAt integer
---@field categories lspagent.Category[]
---@field instructions lspagent.InstructionShare[]
---@field items lspagent.ItemShare[]
---@field history lspagent.Point[]
---@field cacheHitRate number
---@field costUsd number
---@field advice lspagent.Offer[]

---@class lspagent.Category
---@field name string
---@field label string
---@field tokens integer

---@class lspagent.InstructionShare
---@field path string
---@field reason string
---@field tokens integer

---@class lspagent.ItemShare
---@field id integer
---@field category string
---@field title string
---@field tokens integer
---@field droppable boolean
---@field pinned boolean

---@class lspagent.Point
---@field tokens integer
---@field compacted boolean

---@class lspagent.Offer
---@field title string
---@field text string
---@field detail string
---@field variants lspagent.Offer[]

---@class lspagent.WindowItem
---@field title string
---@field text string

---@class lspagent.CommandInfo
---@field name string
---@field hint string
---@field description string
---@field asks string | nil
---@field picker string | nil
---@field isPrompt boolean

---@class lspagent.Completion
---@field word string
---@field items lspagent.Candidate[]

---@class lspagent.Candidate
---@field text string
---@field detail string

---@class lspagent.ResetEvent
---@field type "reset"
---@field root string
---@field conversation string
---@field replaces string | nil

---@class lspagent.ClosedEvent
---@field type "closed"
---@field root string
---@field conversation string

---@class lspagent.PromptEvent
---@field type "prompt"
---@field root string
---@field conversation string
---@field id string
---@field text string
---@field attachments string[]
---@field queued boolean
---@field aside boolean

---@class lspagent.WithdrawnEvent
---@field type "withdrawn"
---@field root string
---@field conversation string
---@field id string

---@class lspagent.DraftEvent
---@field type "draft"
---@field root string
---@field conversation string
---@field text string

---@class lspagent.TextEvent
---@field type "text"
---@field root string
---@field conversation string
---@field text string
---@field parent string | nil
---@field aside string | nil

---@class lspagent.ThinkingEvent
---@field type "thinking"
---@field root string
---@field conversation string
---@field text string
---@field parent string | nil
---@field aside string | nil

---@class lspagent.ToolCallEvent
---@field type "toolCall"
---@field root string
---@field conversation string
---@field id string
---@field name string
---@field title string
---@field parent string | nil
---@field kind lspagent.CallKind
---@field path string | nil

---@class lspagent.ToolOutputEvent
---@field type "toolOutput"
---@field root string
---@field conversation string
---@field id string
---@field text string

---@class lspagent.ToolResultEvent
---@field type "toolResult"
---@field root string
---@field conversation string
---@field id string
---@field text string
---@field isError boolean
---@field state lspagent.CallState
---@field summary string
---@field preview string
---@field edits lspagent.FileEdit[]
---@field exitCode integer | nil
---@field seconds number | nil

---@class lspagent.FileEdit
---@field path string
---@field status "changed" | "created" | "deleted" | "moved"
---@field added integer
---@field removed integer
---@field line integer
---@field diff string
---@field omitted integer

---@class lspagent.QuestionEvent
---@field type "question"
---@field root string
---@field conversation string
---@field id string
---@field kind "edit" | "command" | "tool" | "plan" | "trust" | "save"
---@field title string
---@field reason string
---@field detail string
---@field files lspagent.TextChange[]
---@field rule string | nil
---@field options lspagent.Option[]
---@field multiSelect boolean
---@field header string
---@field call string | nil
---@field buttons lspagent.Button[]
---@field upcoming lspagent.FileEdit[]

---@class lspagent.TextChange
---@field path string
---@field before string | nil
---@field after string | nil

---@class lspagent.Option
---@field key string
---@field label string
---@field description string

---@class lspagent.Button
---@field choice "allow" | "all" | "always" | "deny"
---@field label string

---@class lspagent.AnsweredEvent
---@field type "answered"
---@field root string
---@field conversation string
---@field id string
---@field choice "allow" | "always" | "deny" | "cancelled"
---@field text string | nil
---@field summary string

---@class lspagent.NoticeEvent
---@field type "notice"
---@field root string
---@field conversation string
---@field text string
---@field level "info" | "warning" | "error"
---@field topic string
---@field offers lspagent.Offer[]

---@class lspagent.OutputEvent
---@field type "output"
---@field root string
---@field conversation string
---@field command string
---@field text string
---@field offers lspagent.Offer[]
---@field transient boolean

---@class lspagent.TurnEndEvent
---@field type "turnEnd"
---@field root string
---@field conversation string
---@field prompts string[]
---@field outcome lspagent.TurnOutcome
---@field text string
---@field aside boolean
---@field broken lspagent.BrokenCheck[]
---@field changes string
---@field checks string

---@class lspagent.BrokenCheck
---@field name string
---@field rule string
---@field detail string

---@class lspagent.PastTurnEvent
---@field type "pastTurn"
---@field root string
---@field conversation string
---@field outcome lspagent.TurnOutcome
---@field changes string
---@field checks string
---@field broken lspagent.BrokenCheck[]

---@alias lspagent.Event
---| lspagent.ResetEvent
---| lspagent.ClosedEvent
---| lspagent.PromptEvent
---| lspagent.WithdrawnEvent
---| lspagent.DraftEvent
---| lspagent.TextEvent
---| lspagent.ThinkingEvent
---| lspagent.ToolCallEvent
---| lspagent.ToolOutputEvent
---| lspagent.ToolResultEvent
---| lspagent.QuestionEvent
---| lspagent.AnsweredEvent
---| lspagent.NoticeEvent
---| lspagent.OutputEvent
---| lspagent.TurnEndEvent
---| lspagent.PastTurnEvent
