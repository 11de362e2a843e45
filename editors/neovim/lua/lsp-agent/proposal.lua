-- A plan or a proposed file as a buffer, which the user may change before allowing it.

local text = require("lsp-agent.text")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local owned = {} ---@type table<string, integer[]> Every buffer made for a question, by its id.
local editable = {} ---@type table<string, integer>
local sent = {} ---@type table<string, string?> The amended text that went with an answer.

---@param question lspagent.QuestionEvent
---@return string?
local function proposed(question)
  if question.kind == "plan" then
    return question.detail
  end
  return question.kind == "edit" and #question.files == 1 and question.files[1].after or nil
end

---@param question lspagent.QuestionEvent
---@return boolean
function M.can_amend(question)
  return proposed(question) ~= nil
end

---@param whole string
---@return string line_end With mixed ends, the carriage returns stay in the lines.
local function line_end(whole)
  return whole:find("\r\n") and not whole:gsub("\r\n", ""):find("\n") and "\r\n" or "\n"
end

---@param whole string
---@return string[]
local function lines_of(whole)
  return vim.split((whole:gsub(line_end(whole) .. "$", "")), line_end(whole), { plain = true })
end

---@param question lspagent.QuestionEvent
---@return string? text Nil unless the user has changed it.
function M.amended(question)
  local buf, original = editable[question.id], proposed(question)
  if not (buf and original and api.nvim_buf_is_loaded(buf)) then
    return nil
  end
  local ending = line_end(original)
  local whole = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), ending)
    .. (vim.endswith(original, "\n") and ending or "")
  return whole ~= original and whole or nil
end

---@param question lspagent.QuestionEvent
---@return string? text The user's version, to go with an answer.
function M.take(question)
  sent[question.id] = M.amended(question)
  return sent[question.id]
end

---Make a buffer stand for the question, and end it with the question.
---@param buf integer
---@param question lspagent.QuestionEvent
function M.bind(buf, question)
  vim.b[buf].lsp_agent_question = question.id
  owned[question.id] = vim.list_extend(owned[question.id] or {}, { buf })
end

---@param question lspagent.QuestionEvent
local function save_unsent(question)
  local amended = M.amended(question)
  if amended and amended ~= sent[question.id] then
    local buf = windows.scratch(nil, lines_of(amended))
    vim.bo[buf].filetype, vim.bo[buf].buflisted = vim.bo[editable[question.id]].filetype, true
    vim.schedule(function() -- After the message that says why the question has gone.
      local where = ("(:buffer %d)"):format(buf)
      require("lsp-agent.notify").quiet(
        "Your amendment was not sent. It is kept.",
        vim.log.levels.WARN,
        where
      )
    end)
  end
end

---@param question lspagent.QuestionEvent
function M.discard(question)
  save_unsent(question)
  require("lsp-agent.tabs").close(owned[question.id] or {})
  owned[question.id], editable[question.id], sent[question.id] = nil, nil, nil
end

---@param question lspagent.QuestionEvent
---@return string
local function filetype_of(question)
  return question.kind == "plan" and "markdown"
    or vim.filetype.match({ filename = question.files[1].path })
    or ""
end

---@param question lspagent.QuestionEvent
---@return integer
local function editable_buffer(question)
  local buf = editable[question.id]
  if buf and api.nvim_buf_is_loaded(buf) then
    return buf
  end
  M.discard(question)
  local name = question.kind == "plan" and "plan.md" or vim.fs.basename(question.files[1].path)
  buf = windows.scratch(("proposal/%s/%s"):format(question.id, name), lines_of(assert(proposed(question))))
  editable[question.id] = buf
  M.bind(buf, question)
  vim.bo[buf].buftype = "acwrite"
  vim.bo[buf].modified = false
  vim.bo[buf].filetype = filetype_of(question)
  api.nvim_create_autocmd({ "TextChanged", "InsertLeave", "BufWinLeave" }, {
    buffer = buf,
    callback = vim.schedule_wrap(function() -- The chat and the file show that it is amended.
      require("lsp-agent.chat.panel").current():redraw_questions()
      require("lsp-agent.preview").draw()
    end),
  })
  api.nvim_create_autocmd("BufWriteCmd", {
    buffer = buf,
    callback = function()
      vim.bo[buf].modified = false
      require("lsp-agent.notify").quiet("Your changes are kept. :Agent allow accepts them.")
    end,
  })
  return buf
end

---@param question lspagent.QuestionEvent
---@param buf integer
---@return integer win In a tab page of its own, beside the file as it is.
local function open_diff(question, buf)
  local before = windows.scratch(nil, lines_of(question.files[1].before or ""))
  M.bind(before, question)
  vim.bo[before].filetype = filetype_of(question)
  vim.bo[before].modifiable = false
  require("lsp-agent.tabs").open(before)
  vim.b[buf].lsp_agent_own_tab = true
  windows.set_options(0, { winbar = " " .. text.for_statusline(text.short_path(question.files[1].path)) })
  vim.cmd.diffthis()
  local win = api.nvim_open_win(buf, true, { split = "right" })
  vim.cmd.diffthis()
  api.nvim_create_autocmd("WinClosed", {
    pattern = tostring(win),
    once = true,
    callback = vim.schedule_wrap(function()
      require("lsp-agent.tabs").close({ before })
    end),
  })
  local first = require("lsp-agent.differences").lines(
    api.nvim_buf_get_lines(before, 0, -1, false),
    api.nvim_buf_get_lines(buf, 0, -1, false)
  )[1]
  vim.fn.cursor(first and first.new + 1 or 1, 1)
  vim.cmd("normal! ^zvzz")
  return win
end

---@param question lspagent.QuestionEvent
local function draw_bar(question)
  local choices = require("lsp-agent.choices")
  for _, win in ipairs(editable[question.id] and vim.fn.win_findbuf(editable[question.id]) or {}) do
    local title = question.kind == "plan" and " Plan  " or " Proposal  "
    local hints = choices.fitting(question, api.nvim_win_get_width(win) - #title)
    windows.set_options(
      win,
      { winbar = windows.bar(vim.list_extend({ { title, "LspAgentQuestion" } }, hints)) }
    )
  end
end

---@param question lspagent.QuestionEvent
---@param focus boolean
function M.open(question, focus)
  if vim.fn.getcmdwintype() ~= "" then
    return
  end
  local buf = editable_buffer(question)
  local win = vim.fn.win_findbuf(buf)[1]
  if not win then
    local is_plan = question.kind == "plan"
    win = is_plan and api.nvim_open_win(buf, false, { split = "below", win = windows.for_files() })
      or open_diff(question, buf)
    windows.reserve(win)
    windows.set_options(win, { linebreak = true })
    draw_bar(question)
  end
  if focus then
    api.nvim_set_current_win(win)
  end
end

local group = api.nvim_create_augroup("lsp-agent.proposal", {})
local function draw_bars()
  vim.tbl_map(draw_bar, require("lsp-agent.questions").all())
end
api.nvim_create_autocmd("User", { group = group, pattern = "LspAgentKeys", callback = draw_bars })
api.nvim_create_autocmd("WinResized", { group = group, callback = draw_bars })

return M
