-- The rows of tool calls: what each did, how it was approved, and how it ended.

local diff = require("lsp-agent.chat.diff")
local text = require("lsp-agent.text")

local M = {}

local MUTED = "LspAgentMuted"
local INDENT = "    "
local LIVE_LINES, LIVE_STEPS, DIFF_LINES = 5, 3, 10
local RUNNING = { "●", "LspAgentQuestion" }
local SIGNS = {
  done = { "✓", "LspAgentOk" },
  failed = { "✗", "LspAgentError" },
  denied = { "⊘", MUTED },
  held = { "↻", MUTED },
  cancelled = { "■", MUTED },
}

---@param unfolded? boolean
---@return lspagent.Chunk
function M.arrow(unfolded)
  return { unfolded and "▾ " or "▸ ", MUTED }
end

---@param summary string
---@param group? string
---@return lspagent.Chunk[] # With the counts of added and removed lines in their colours.
function M.counts(summary, group)
  local before, added, rest = summary:match("^(.-)(%+%d+)(.*)$")
  if not before then
    return { { summary, group } }
  end
  local removed = rest:match("^ −%d+") or ""
  local after = rest:sub(#removed + 1)
  return {
    { before, group },
    { added, "LspAgentAddedSign" },
    { removed, "LspAgentRemovedSign" },
    { after, group },
  }
end

---@param answer lspagent.AnsweredEvent
---@return boolean # Whether one word says it all.
local function is_plain(answer)
  return not answer.text and not answer.summary:find(" ")
end

---@param call lspagent.Block
---@return string
local function summary_of(call)
  local summary = call.result and call.result.summary or ""
  for _, asked in ipairs(call.asked or {}) do
    local word = asked.answer.summary:lower()
    if is_plain(asked.answer) and not summary:find(word, 1, true) then
      summary = summary == "" and word or summary .. " · " .. word
    end
  end
  return text.one_line(summary)
end

---@param call lspagent.Block
---@return lspagent.Target
local function target_of(call)
  local edits = call.result and call.result.edits or {}
  local edit = #edits == 1 and call.event.kind == "edit" and edits[1].status ~= "deleted" and edits[1]
  if edit then
    return { call = call, path = edit.path, line = edit.line + 1 }
  end
  return { call = call, file = call.event.path }
end

---@param page lspagent.Page
---@param call lspagent.Block
---@param lead lspagent.Chunk
---@param width integer
local function add_row(page, call, lead, width)
  local sign, summary, target = SIGNS[call.ending] or RUNNING, summary_of(call), target_of(call)
  local title = text.one_line(call.event.title, not call.unfolded and math.max(2 * width - 16, 30) or nil)
  local verb, subject = title:match("^(%S*%s?)(.*)$")
  if target.line and target.line > 1 and vim.endswith(title, vim.fs.basename(target.path or "")) then
    subject = subject .. ":" .. target.line
  end
  local chunks = {
    lead,
    { sign[1] .. " ", sign[2] },
    { verb, "LspAgentTool" },
    { subject, target.path and "LspAgentLink" },
  }
  local ending = M.counts(summary, call.ending == "failed" and "LspAgentError" or MUTED)
  local fits = vim.api.nvim_strwidth(lead[1] .. verb .. subject .. summary) + 4 <= width
  if summary ~= "" and fits then
    vim.list_extend(chunks, { { "  " }, unpack(ending) })
  end
  page:add(chunks, { target = target })
  if summary ~= "" and not fits then
    page:add({ { INDENT }, unpack(ending) }, { target = target })
  end
end

---@param page lspagent.Page
---@param call lspagent.Block
---@param width? integer
local function add_edits(page, call, width)
  local edits = call.result and call.result.edits or {}
  for _, edit in ipairs(edits) do
    local target = edit.status ~= "deleted" and { path = edit.path, line = edit.line + 1 } or nil
    if #edits > 1 or call.event.kind ~= "edit" then
      local status = edit.status ~= "changed" and edit.status .. " " or ""
      local counts = M.counts(("  %s+%d −%d"):format(status, edit.added, edit.removed), MUTED)
      page:add(
        { { INDENT }, { text.short_path(edit.path), target and "LspAgentLink" }, unpack(counts) },
        { target = target }
      )
    end
    local left_out = edit.omitted
      + diff.draw(page, edit.diff, {
        path = edit.path,
        context = call.unfolded and 3 or 1,
        width = width,
        most = not call.unfolded and DIFF_LINES or nil,
      })
    if left_out > 0 and edit.diff ~= "" then
      page:add(
        { { ("%s… %s"):format(INDENT, text.count(left_out, "more line")), MUTED } },
        { target = target }
      )
    end
  end
end

---@param page lspagent.Page
---@param call lspagent.Block
local function add_answers(page, call)
  for _, asked in ipairs(call.asked or {}) do
    local question = asked.event --[[@as lspagent.QuestionEvent]]
    local answer = assert(asked.answer)
    -- What was written shows by itself.
    if call.unfolded and not question.options[1] and not (call.result and call.result.edits[1]) then
      require("lsp-agent.chat.question").add_detail(page, question, 3)
    end
    if question.options[1] then
      page:add({ { INDENT .. text.one_line(question.title), MUTED } })
      page:add_lines(text.lines(answer.summary), INDENT .. "→ ", "LspAgentUser")
    elseif not is_plain(answer) then
      page:add_lines(text.lines(answer.summary), INDENT)
    end
  end
end

---A subagent's latest steps while it works, and its edits for good.
---@param page lspagent.Page
---@param call lspagent.Block
---@param width integer
local function add_steps(page, call, width)
  local steps = call.steps or {}
  for index, step in ipairs(steps) do
    local is_live = not call.ending and index > #steps - LIVE_STEPS
    if step.kind == "tool" and (call.unfolded or is_live or step.result and step.result.edits[1]) then
      M.draw(page, step, width, { INDENT })
    elseif call.unfolded and step.kind == "text" and not (call.ending and index == #steps) then
      page:add_lines(text.lines(vim.trim(table.concat(step.pieces))), INDENT, MUTED)
    end
  end
end

---@param call lspagent.Block
---@return string[]
local function output_of(call)
  if call.result then
    return text.output_lines(call.unfolded and call.result.text or call.result.preview)
  end
  local lines = text.output_lines(call.pieces[1] or "")
  return call.unfolded and lines or vim.list_slice(lines, math.max(#lines - LIVE_LINES + 1, 1))
end

---@param page lspagent.Page
---@param call lspagent.Block
---@param width integer
---@param lead? lspagent.Chunk In place of the arrow.
function M.draw(page, call, width, lead)
  if call.stand_in then
    return
  end
  local most = not call.unfolded and 2 * width - 16 or nil
  add_row(page, call, lead or M.arrow(call.unfolded), width)
  add_answers(page, call)
  add_steps(page, call, width)
  for _, line in ipairs(output_of(call)) do
    local indent = INDENT .. (lead and "  " or "")
    page:add({ { indent }, { most and text.cut(line, most) or line, MUTED } }, { target = { call = call } })
  end
  add_edits(page, call, most)
end

---@param calls lspagent.Block[] Reads and searches.
---@return string title
---@return string[] names Of the files that were read.
local function describe(calls)
  local names, seen, searches = {}, {}, 0
  for _, call in ipairs(calls) do
    local subject = call.event.path or call.event.title
    if call.event.kind == "search" then
      searches = searches + 1
    elseif not seen[subject] then
      seen[subject] = true
      table.insert(names, call.event.path and subject:match("[^/]*$") or subject)
    end
  end
  local searched = searches == 1 and "once" or searches .. " times"
  if #names == 0 then
    return "Searched " .. searched, names
  end
  return "Read " .. text.count(#names, "file") .. (searches > 0 and ", searched " .. searched or ""), names
end

---A run of reads and searches is one row. Those that did not simply succeed show below it.
---@param page lspagent.Page
---@param run lspagent.Block
---@param width integer
function M.draw_run(page, run, width)
  local members = assert(run.steps)
  local function is_routine(member)
    return member.kind == "tool"
      and not (member.asked or member.stand_in)
      and (member.ending or "done") == "done"
  end
  local routine = vim.tbl_filter(is_routine, members)
  if #routine > 1 then
    local sign = vim.iter(routine):all(function(call)
      return call.ending
    end) and SIGNS.done or RUNNING
    local title, names = describe(routine)
    local room = width - #title - 7
    local listed = room > 8 and names[1] and "  " .. text.one_line(table.concat(names, ", "), room) or ""
    page:add({
      M.arrow(run.unfolded),
      { sign[1] .. " ", sign[2] },
      { title, "LspAgentTool" },
      { listed, MUTED },
    })
  end
  for _, member in ipairs(members) do
    local is_inside = #routine > 1 and run.unfolded
    if member.kind == "tool" and (is_inside or #routine <= 1 or not is_routine(member)) then
      M.draw(page, member, width, is_inside and { INDENT } or nil)
    elseif member.kind ~= "tool" and (is_inside or #routine <= 1) then
      M.draw_thinking(page, member, is_inside and INDENT or "")
    end
  end
end

---@param page lspagent.Page
---@param block lspagent.Block
---@param indent string
function M.draw_thinking(page, block, indent)
  local title = block.kind == "void" and "Interrupted reply" or "Thinking"
  page:add({ { indent }, M.arrow(block.unfolded), { title, MUTED } }, { target = { call = block } })
  if block.unfolded then
    page:add_lines(text.lines(vim.trim(table.concat(block.pieces))), indent .. "  ", MUTED)
  end
end

return M
