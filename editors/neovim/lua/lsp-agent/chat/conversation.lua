-- Gathers one conversation's events into the blocks that the chat shows.

---@class lspagent.Block
---@field kind "prompt"|"text"|"thinking"|"void"|"tool"|"question"|"merged"|"notice"|"output"
---@field event lspagent.Event The one that began it.
---@field pieces string[] Streamed text.
---@field steps? lspagent.Block[] What a subagent has said and done.
---@field owner? lspagent.Block The Agent call that this is a step of.
---@field ending? string How a call or a question ended.
---@field result? string
---@field allowed? lspagent.QuestionEvent The question that a call was allowed by.
---@field unfolded? boolean

---@class lspagent.Conversation
---@field blocks lspagent.Block[]
---@field queued lspagent.PromptEvent[] Prompts that have yet to join.
---@field private calls table<string, lspagent.Block> Running calls.
---@field private questions table<string, lspagent.Block> Open questions.
---@field private streams table<string, lspagent.Block> The block that each speaker is writing.
---@field private progress? lspagent.Block What a stream with no text is doing.
---@field private changed fun(block?: lspagent.Block)
local Conversation = {}
Conversation.__index = Conversation

local MAIN = ""
local MAX_LIVE_OUTPUT = 20000

---@param changed fun(block?: lspagent.Block)
---@return lspagent.Conversation
function Conversation.new(changed)
  local self = setmetatable({ changed = changed }, Conversation)
  self:reset()
  return self
end

function Conversation:reset()
  self.blocks, self.queued, self.calls, self.questions, self.streams = {}, {}, {}, {}, {}
  self.progress = nil
  self.changed()
end

---@private
---@param block lspagent.Block
function Conversation:touch(block)
  self.changed(block.owner or block)
end

---@private
---@param kind string
---@param event lspagent.Event
---@return lspagent.Block
function Conversation:add(kind, event)
  local owner = event.parent and self.calls[event.parent]
  local block = { kind = kind, event = event, pieces = {}, owner = owner }
  if owner then
    owner.steps = owner.steps or {}
  end
  table.insert(owner and owner.steps or self.blocks, block)
  self:touch(block)
  return block
end

---@private
---@param id string
---@param edited? lspagent.PromptEvent Takes its place in the queue.
function Conversation:requeue(id, edited)
  local index = #self.queued + 1
  for position, prompt in ipairs(self.queued) do
    index = prompt.id == id and position or index
  end
  if edited then
    self.queued[index] = edited
  else
    table.remove(self.queued, index)
  end
  self.changed()
end

---@package
---@param event lspagent.WithdrawnEvent
function Conversation:withdrawn(event)
  self:requeue(event.id)
end

---@package
---@param event lspagent.PromptEvent
function Conversation:prompt(event)
  self:requeue(event.id, event.queued and event or nil)
  if event.queued then
    return
  end
  self:add("prompt", event)
  if event.aside then
    -- Its answer belongs just below it, whatever the turn says meanwhile.
    self.streams[event.id] = self:add("text", event)
  else
    self.streams[MAIN] = nil
  end
end

---@package
---@param event lspagent.TextEvent|lspagent.ThinkingEvent
function Conversation:text(event)
  if event.aside and event.type == "thinking" then
    return
  end
  local speaker = event.aside or event.parent or MAIN
  local block = self.streams[speaker]
  if not block or block.kind ~= event.type then
    block = self:add(event.type, event)
    self.streams[speaker] = block
  end
  table.insert(block.pieces, event.text)
  self:touch(block)
end
Conversation.thinking = Conversation.text

---@package
---@param event lspagent.ToolCallEvent
function Conversation:toolCall(event)
  self.streams[event.parent or MAIN] = nil
  self.calls[event.id] = self:add("tool", event)
end

---@package
---@param event lspagent.ToolOutputEvent
function Conversation:toolOutput(event)
  local block = self.calls[event.id]
  if block then
    block.pieces = { ((block.pieces[1] or "") .. event.text):sub(-MAX_LIVE_OUTPUT) }
    self:touch(block)
  end
end

---@package
---@param event lspagent.ToolResultEvent
function Conversation:toolResult(event)
  local block = self.calls[event.id]
  if block then
    self.calls[event.id], self.streams[event.id] = nil, nil
    block.ending, block.result, block.pieces = event.isError and "failed" or "done", event.text, {}
    self:touch(block)
  end
end

---@package
---@param event lspagent.QuestionEvent
function Conversation:question(event)
  self.questions[event.id] = self.questions[event.id] or self:add("question", event)
end

---@package
---@param event lspagent.AnsweredEvent
function Conversation:answered(event)
  local block = self.questions[event.id]
  if block then
    self.questions[event.id], block.ending = nil, event.choice
    if event.text then
      block.result, block.ending = event.text, event.text == "" and "skipped" or "answered"
    end
    self:touch(block)
  end
  for _, call in pairs(block and block.ending == "allow" and self.calls or {}) do
    if call.event.title == block.event.title and not call.owner then
      -- One line says enough.
      block.kind, call.allowed = "merged", block.event --[[@as lspagent.QuestionEvent]]
      return self:touch(call)
    end
  end
end

---@package
---@param event lspagent.NoticeEvent
function Conversation:notice(event)
  if event.topic == "background" then
    return
  end
  if event.topic == "progress" then
    self.progress = self:add("notice", event)
    return
  end
  local writing = self.streams[MAIN]
  if event.topic == "retry" and writing then
    -- The reply begins again.
    writing.kind, self.streams[MAIN] = "void", nil
    self:touch(writing)
  end
  self:add("notice", event)
end

---@package
---@param event lspagent.OutputEvent
function Conversation:output(event)
  self:add("output", event)
end

---@package
---@param event lspagent.TurnEndEvent
function Conversation:turnEnd(event)
  self.streams[event.aside and event.prompts[1] or MAIN] = nil
  if event.outcome == "cancelled" then -- Any other stop comes with a notice.
    self:add("notice", { text = "Cancelled.", level = "info", offers = {} } --[[@as any]])
  end
end

---The server has gone, and with it whatever was running or asking. The queue is saved.
function Conversation:interrupt()
  for _, open in ipairs({ self.calls, self.questions }) do
    for _, block in pairs(open) do
      block.ending = "cancelled"
      self:touch(block)
    end
  end
  self.calls, self.questions, self.streams = {}, {}, {}
  self.changed()
end

local HANDLED =
  "reset prompt withdrawn text thinking toolCall toolOutput toolResult question answered notice output turnEnd"
local HANDLERS = {}
for name in HANDLED:gmatch("%S+") do
  HANDLERS[name] = Conversation[name]
end

---@param event lspagent.Event
function Conversation:apply(event)
  local progress = self.progress
  if progress and event.type == "notice" and event.topic == "progress" then
    progress.event = event
    return self:touch(progress)
  elseif progress then -- Any other event takes its place.
    progress.kind, self.progress = "merged", nil
    self:touch(progress)
  end
  if HANDLERS[event.type] then
    HANDLERS[event.type](self, event)
  end
end

return Conversation
