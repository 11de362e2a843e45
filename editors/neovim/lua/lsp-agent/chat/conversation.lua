-- Gathers one conversation's events into the blocks that the chat shows.

---@class lspagent.Block
---@field kind "prompt"|"text"|"thinking"|"void"|"tool"|"run"|"question"|"merged"|"notice"|"output"|"ending"
---@field event lspagent.Event The one that began it.
---@field pieces string[] Streamed text.
---@field steps? lspagent.Block[] What a subagent has said and done, or the members of a run of reads.
---@field owner? lspagent.Block The Agent call or the run that this is a step of.
---@field ending? string How a call or a question ended.
---@field result? lspagent.ToolResultEvent
---@field answer? lspagent.AnsweredEvent
---@field asked? lspagent.Block[] A call's questions, once they are answered.
---@field stand_in? lspagent.Block The waiting question that is shown in place of a call's row.
---@field unfolded? boolean

---@class lspagent.Conversation
---@field blocks lspagent.Block[]
---@field queued lspagent.PromptEvent[] Prompts that have yet to join.
---@field private calls table<string, lspagent.Block> Running calls.
---@field private questions table<string, lspagent.Block> Open questions.
---@field private streams table<string, lspagent.Block> The block that each speaker is writing.
---@field private progress? lspagent.Block What a stream with no text is doing.
---@field private run? lspagent.Block The run that the next read would join.
---@field private thoughts lspagent.Block[] The thinking since its last read.
---@field private changed fun(block?: lspagent.Block)
local Conversation = {}
Conversation.__index = Conversation

local MAIN = ""
local MAX_LIVE_OUTPUT = 20000
local READS = { read = true, search = true }

---@param changed fun(block?: lspagent.Block)
---@return lspagent.Conversation
function Conversation.new(changed)
  local self = setmetatable({ changed = changed }, Conversation)
  self:reset()
  return self
end

function Conversation:reset()
  self.blocks, self.queued, self.calls, self.questions, self.streams = {}, {}, {}, {}, {}
  self.progress, self.run, self.thoughts = nil, nil, {}
  self.changed()
end

---@param block lspagent.Block
function Conversation:touch(block)
  if block.owner then
    return self:touch(block.owner)
  end
  self.changed(block)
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
  if kind == "thinking" and not owner and self.run then
    table.insert(self.thoughts, block)
  elseif not (owner or event.call or event.topic == "progress") then
    self.run, self.thoughts = nil, {}
  end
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
  if event.parent or not READS[event.kind] then
    self.calls[event.id] = self:add("tool", event)
    return
  end
  local run = self.run or self:add("run", event)
  run.steps = run.steps or {}
  for _, thought in ipairs(self.thoughts) do
    table.insert(run.steps, vim.tbl_extend("force", thought, { owner = run }))
    thought.kind = "merged"
    self:touch(thought)
  end
  self.run, self.thoughts = run, {}
  self.calls[event.id] = { kind = "tool", event = event, pieces = {}, owner = run }
  table.insert(run.steps, self.calls[event.id])
  self:touch(run)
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
    block.ending, block.result, block.pieces, block.stand_in = event.state, event, {}, nil
    self:touch(block)
  end
end

---@package
---@param event lspagent.QuestionEvent
function Conversation:question(event)
  if self.questions[event.id] then
    return
  end
  local block, call = self:add("question", event), self.calls[event.call]
  self.questions[event.id] = block
  -- It waits at the end of the chat, where it is seen, and other calls may have begun since its own.
  if
    call
    and not (call.pieces[1] or call.steps)
    and (event.title == call.event.title or event.options[1] or event.kind == "plan")
  then
    call.stand_in = block
    self:touch(call)
  end
end

---@param id string
---@return boolean
function Conversation:is_open(id)
  return self.questions[id] ~= nil
end

---@return lspagent.Block[]
function Conversation:open_questions()
  return vim.tbl_values(self.questions)
end

---@package
---@param event lspagent.AnsweredEvent
function Conversation:answered(event)
  local block = self.questions[event.id]
  if not block then
    return
  end
  local call = self.calls[block.event.call]
  self.questions[event.id], block.ending, block.answer = nil, event.choice, event
  if call then
    block.kind, call.asked = "merged", vim.list_extend(call.asked or {}, { block })
    call.stand_in = call.stand_in ~= block and call.stand_in or nil
    self:touch(call)
  end
  self:touch(block)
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
  if not event.transient then
    self:add("output", event)
  end
end

---@package
---@param event lspagent.TurnEndEvent
function Conversation:turnEnd(event)
  self.streams[event.aside and event.prompts[1] or MAIN] = nil
  self:pastTurn(event)
end

---@package
---@param event lspagent.TurnEndEvent|lspagent.PastTurnEvent
function Conversation:pastTurn(event)
  if event.outcome == "cancelled" or event.changes ~= "" or event.checks ~= "" then
    self:add("ending", event)
  end
end

---The server has gone, and with it whatever was running or asking. The queue is saved.
function Conversation:interrupt()
  for id in pairs(self.questions) do
    self:answered({ id = id, choice = "cancelled", summary = "Cancelled" } --[[@as any]])
  end
  for _, block in pairs(self.calls) do
    block.ending = "cancelled"
    self:touch(block)
  end
  self.calls, self.questions, self.streams = {}, {}, {}
  self.changed()
end

local HANDLED =
  "reset prompt withdrawn text thinking toolCall toolOutput toolResult question answered notice output turnEnd pastTurn"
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
