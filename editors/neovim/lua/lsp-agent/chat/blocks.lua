-- How each block of the chat looks.

local Page = require("lsp-agent.page")
local calls = require("lsp-agent.chat.calls")
local keys = require("lsp-agent.keys")
local markdown = require("lsp-agent.chat.markdown")
local text = require("lsp-agent.text")

local M = {}

---What a line of the chat stands for.
---@class lspagent.Target
---@field offer? lspagent.Offer
---@field queued? lspagent.PromptEvent
---@field rewind? lspagent.PromptEvent
---@field question? lspagent.QuestionEvent
---@field option? integer
---@field review? boolean
---@field call? lspagent.Block What folds there, which may be a part of the block.
---@field path? string A link.
---@field line? integer Its line, from 1.
---@field file? string What `gf` opens, where <CR> unfolds.

---What a page depends on, besides its block.
---@class lspagent.Room
---@field width integer
---@field height integer
---@field reviewable? boolean The conversation has changes under review.

M.DEFAULT_ROOM = { width = 72, height = math.huge }

local MUTED = "LspAgentMuted"
local LISTED_QUESTIONS = 3
local LEVELS = { info = MUTED, warning = "LspAgentWarning", error = "LspAgentError" }
local FOLDS = { tool = true, run = true, thinking = true, void = true }
local REWIND = { { "<CR> rewind ", MUTED } }

---@param block lspagent.Block
---@return boolean
function M.folds(block)
  return FOLDS[block.kind] or block.kind == "question" and block.ending ~= nil
end

---@param block lspagent.Block
---@param previous? lspagent.Block The last one before it that shows anything.
---@return boolean # Whether an empty line goes between them.
function M.is_apart(block, previous)
  return previous ~= nil and not (M.folds(block) and M.folds(previous))
end

---@param block lspagent.Block
---@return string
local function streamed(block)
  block.pieces = { table.concat(block.pieces) }
  return block.pieces[1]
end

---@param page lspagent.Page
---@param offers lspagent.Offer[]
local function add_offers(page, offers)
  for _, offer in ipairs(offers) do
    local detail = offer.detail ~= "" and "  " .. text.one_line(offer.detail) or ""
    page:add(
      { { "  → " .. text.one_line(offer.title), "LspAgentKey" }, { detail, MUTED } },
      { target = { offer = offer } }
    )
  end
end

---@type table<string, fun(page: lspagent.Page, block: lspagent.Block, room: lspagent.Room)>
local draw = { question = require("lsp-agent.chat.question").draw }

function draw.prompt(page, block, room)
  local event = block.event
  local extra = { fill = "LspAgentPrompt", target = not event.aside and { rewind = event } or nil }
  local lines = text.lines(event.text)
  for index, line in ipairs(lines) do
    local lead = index > 1 and "  " or event.aside and "❯ (aside) " or "❯ "
    local has_room = index == #lines and (vim.api.nvim_strwidth(line) + 2) % room.width < room.width - 14
    extra.hint = extra.target and has_room and REWIND or nil
    page:add({ { lead, "LspAgentKey" }, { line, "LspAgentUser" } }, extra)
  end
  extra.hint = nil
  local shown = {}
  for _, label in ipairs(event.attachments) do
    if not shown[label] then
      shown[label] = true
      page:add({ { "  + " .. text.one_line(label), MUTED } }, extra)
    end
  end
end

function draw.text(page, block, room)
  markdown.draw(page, vim.trim(streamed(block)), room.width)
end

function draw.thinking(page, block)
  calls.draw_thinking(page, block, "")
end
draw.void = draw.thinking

function draw.tool(page, block, room)
  calls.draw(page, block, room.width)
end

function draw.run(page, block, room)
  calls.draw_run(page, block, room.width)
end

function draw.ending(page, block, room)
  local event = block.event
  if event.outcome == "cancelled" then -- Any other stop comes with a notice.
    page:add({ { "■ Stopped", MUTED } })
  end
  if event.changes ~= "" then
    page:add({ { "Changed ", MUTED }, unpack(calls.counts(event.changes, MUTED)) })
  end
  if event.checks ~= "" then
    page:add({ { event.checks, event.broken[1] and "LspAgentWarning" or MUTED } })
  end
  if event.changes ~= "" and room.reviewable then
    local link = { { "→ Review changes", "LspAgentKey" }, { "  :Agent diff", MUTED } }
    page:add(link, { target = { review = true } })
  end
end

function draw.merged() end

function draw.notice(page, block)
  for index, line in ipairs(text.lines(block.event.text)) do
    page:add({ { (index == 1 and "• " or "  ") .. line, LEVELS[block.event.level] } })
  end
  add_offers(page, block.event.offers)
end

function draw.output(page, block, room)
  page:add({ { "/" .. block.event.command:gsub("^/", ""), "LspAgentUser" } }, { fill = "LspAgentPrompt" })
  markdown.draw(page, block.event.text, room.width)
  markdown.hide_escapes(page)
  add_offers(page, block.event.offers)
end

---@param block lspagent.Block
---@param apart? boolean It begins with an empty line, if it shows anything.
---@param room? lspagent.Room
---@return lspagent.Page
function M.page(block, apart, room)
  local page = Page.new()
  if apart then
    page:add({})
  end
  draw[block.kind](page, block, room or M.DEFAULT_ROOM)
  return apart and #page.lines == 1 and Page.new() or page
end

---@param page lspagent.Page
---@param id string The conversation whose chat this is.
local function add_other_questions(page, id)
  local others = vim.tbl_filter(function(question)
    return question.conversation ~= id
  end, require("lsp-agent.questions").all())
  for _, question in ipairs(vim.list_slice(others, 1, LISTED_QUESTIONS)) do
    local whose = require("lsp-agent.conversations").title(question.conversation, 20)
    page:add({
      { ("? “%s” waits: "):format(whose), "LspAgentQuestion" },
      { text.one_line(question.title, 60), MUTED },
    }, { target = { question = question } })
  end
end

---What follows the last block. It always has a line, on which the cursor follows the stream.
---@param conversation lspagent.Conversation
---@param id string
---@return lspagent.Page
function M.footer(conversation, id)
  local page = Page.new()
  if #conversation.blocks == 0 then
    page:add({ { "Ask below. @ mentions a file, / begins a command.", MUTED } })
    page:add(
      keys.hints({ { "send", "send" }, { "newline", "new line" }, { "mode", "mode" }, { "cancel", "stop" } })
    )
  end
  page:add({})
  for _, prompt in ipairs(conversation.queued) do
    page:add(
      { { "❯ (queued) ", "LspAgentKey" }, { text.one_line(prompt.text, 200), MUTED } },
      { target = { queued = prompt } }
    )
  end
  if #conversation.queued > 0 then
    local hints = { { "  <CR>", "LspAgentKey" }, { " edit  ", MUTED } }
    page:add(
      vim.list_extend(hints, keys.hints({ { "withdraw", "withdraw" } })),
      { target = { queued = conversation.queued[#conversation.queued] } }
    )
  end
  local key, command = require("lsp-agent.new_checks").hint(id)
  if key then
    page:add({ { key, "LspAgentKey" }, { " " .. command, MUTED } })
  end
  add_other_questions(page, id)
  return page
end

return M
