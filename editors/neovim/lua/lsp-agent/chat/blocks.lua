-- How each block of the chat looks.

local Page = require("lsp-agent.page")
local keys = require("lsp-agent.keys")
local text = require("lsp-agent.text")

local M = {}

---@alias lspagent.Target { offer?: lspagent.Offer, queued?: lspagent.PromptEvent, question?: lspagent.QuestionEvent, option?: integer }

local MUTED = "LspAgentMuted"
local LIVE_LINES = 5
local LISTED_QUESTIONS = 3

local ENDINGS = {
  done = { "✓", "LspAgentOk" },
  failed = { "✗", "LspAgentError" },
  cancelled = { "✗", MUTED, "Not answered" },
  allow = { "✓", "LspAgentOk", "Allowed" },
  always = { "✓", "LspAgentOk", "Always allowed" },
  deny = { "✗", "LspAgentError", "Denied" },
  answered = { "✓", "LspAgentOk", "Answered" },
  skipped = { "-", MUTED, "Skipped" },
}
local LEVELS = { info = MUTED, warning = "LspAgentWarning", error = "LspAgentError" }
local DIFF = { ["+"] = "LspAgentAdded", ["-"] = "LspAgentRemoved" }

---@param block lspagent.Block
---@return boolean
function M.folds(block)
  return block.kind == "tool"
    or block.kind == "thinking"
    or block.kind == "void"
    or block.kind == "merged"
    or block.kind == "question" and block.ending ~= nil
end

---@param block lspagent.Block
---@return string
local function streamed(block)
  block.pieces = { table.concat(block.pieces) }
  return block.pieces[1]
end

---@param block lspagent.Block
---@return lspagent.Chunk
local function arrow(block)
  return { block.unfolded and "▾ " or "▸ ", MUTED }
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

---@param call lspagent.Block
---@return lspagent.Chunk[]
local function call_title(call)
  local sign = ENDINGS[call.ending] or { "●", "LspAgentQuestion" }
  local first, rest = text.one_line(call.event.title, 200):match("^(%S*)(.*)$")
  return { { sign[1] .. " ", sign[2] }, { first, "LspAgentTool" }, { rest } }
end

---@param page lspagent.Page
---@param question lspagent.QuestionEvent
local function add_detail(page, question)
  if question.kind == "plan" then
    return page:add_markdown(text.lines(question.detail))
  end
  local in_header = question.kind == "edit"
  local lines = text.lines(question.detail)
  for index, line in ipairs(lines) do
    if question.kind == "command" then
      page:add({ { index == 1 and "  $ " or "    ", MUTED }, { line } })
    elseif question.kind ~= "edit" then
      page:add({ { "  " .. line } })
    elseif vim.startswith(line, "@@") then
      in_header = false
      page:add({ { line, MUTED } })
    elseif
      in_header or line:match("^%-%-%- ") and (lines[index + 2] or ""):match("^@@") and #question.files > 1
    then
      in_header = true
      -- The title names the only file.
      if #question.files > 1 or not (line:match("^%-%-%- ") or line:match("^%+%+%+ ")) then
        page:add({ { line, "LspAgentTool" } })
      end
    else
      page:add({ { line } }, { fill = DIFF[line:sub(1, 1)] })
    end
  end
end

---@type table<string, fun(page: lspagent.Page, block: lspagent.Block)>
local draw = {}

function draw.prompt(page, block)
  local event, extra = block.event, { fill = "LspAgentPrompt" }
  for index, line in ipairs(text.lines(event.text)) do
    local lead = index > 1 and "  " or event.aside and "❯ (aside) " or "❯ "
    page:add({ { lead, "LspAgentKey" }, { line, "LspAgentUser" } }, extra)
  end
  local shown = {}
  for _, label in ipairs(event.attachments) do
    if not shown[label] then
      shown[label] = true
      page:add({ { "  + " .. text.one_line(label), MUTED } }, extra)
    end
  end
end

function draw.text(page, block)
  page:add_markdown(text.lines(vim.trim(streamed(block))))
end

function draw.thinking(page, block)
  local thought = vim.trim(streamed(block))
  page:add({ arrow(block), { block.kind == "void" and "Interrupted reply" or "Thinking", MUTED } })
  if block.unfolded then
    page:add_lines(text.lines(thought), "  ", MUTED)
  end
end
draw.void = draw.thinking

function draw.tool(page, block)
  page:add(vim.list_extend({ arrow(block) }, call_title(block)))
  if not block.unfolded and block.ending == "failed" then
    page:add({ { "    " .. text.one_line(block.result:sub(1, 1000):match("[^\n]*"), 160), MUTED } })
  end
  if not block.unfolded and block.ending then
    return
  end
  if block.unfolded and block.allowed then
    add_detail(page, block.allowed)
  end
  local steps = block.steps or {}
  for index = block.unfolded and 1 or math.max(#steps - 2, 1), #steps do
    local step = steps[index]
    if step.kind == "tool" then
      page:add(vim.list_extend({ { "    " } }, call_title(step)))
    elseif block.unfolded and step.kind == "text" and not (block.ending and index == #steps) then
      page:add_lines(text.lines(vim.trim(streamed(step))), "    ", MUTED)
    end
  end
  local lines = text.output_lines(block.result or streamed(block))
  page:add_lines(
    block.unfolded and lines or vim.list_slice(lines, math.max(#lines - LIVE_LINES + 1, 1)),
    "    ",
    MUTED
  )
end

function draw.question(page, block)
  local question = block.event --[[@as lspagent.QuestionEvent]]
  local ending = ENDINGS[block.ending]
  local title = text.one_line(question.title)
  if ending then
    page:add({ arrow(block), { ending[1] .. " ", ending[2] }, { ending[3] .. ": " .. title, MUTED } })
    if block.unfolded then
      add_detail(page, question)
    end
    return page:add_lines(text.lines(block.result or ""), "    ", "LspAgentUser")
  elseif question.options[1] then
    return require("lsp-agent.options").draw(page, question)
  end
  page:add({ { "? " .. title, "LspAgentQuestion" } })
  page:add_lines(text.lines(question.reason), "  ", MUTED)
  add_detail(page, question)
  page:add(vim.list_extend({ { "  " } }, require("lsp-agent.questions").hints(question)))
  if question.rule and question.kind ~= "plan" then
    page:add({ { "  always means " .. text.one_line(question.rule), MUTED } })
  end
end

function draw.merged() end

function draw.notice(page, block)
  for index, line in ipairs(text.lines(block.event.text)) do
    page:add({ { (index == 1 and "• " or "  ") .. line, LEVELS[block.event.level] } })
  end
  add_offers(page, block.event.offers)
end

function draw.output(page, block)
  page:add({ { "/" .. block.event.command:gsub("^/", ""), "LspAgentUser" } }, { fill = "LspAgentPrompt" })
  page:add_markdown(text.lines(block.event.text))
  add_offers(page, block.event.offers)
end

---@param block lspagent.Block
---@param previous? lspagent.Block
---@return lspagent.Page
function M.page(block, previous)
  local page = Page.new()
  if previous and not (M.folds(block) and M.folds(previous)) then
    page:add({})
  end
  draw[block.kind](page, block)
  return page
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
