-- A plan or a proposed file as a buffer, which the user may change before allowing it.

local text = require("lsp-agent.text")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local owned = {} ---@type table<string, integer[]> Every buffer made for a question, by its id.
local editable = {} ---@type table<string, integer>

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

---Give a buffer the keys that answer the question, and end it with the question.
---@param buf integer
---@param question lspagent.QuestionEvent
function M.bind(buf, question)
  vim.b[buf].lsp_agent_question = question.id
  require("lsp-agent.keys").map(buf, "n", require("lsp-agent.questions").key_actions())
  owned[question.id] = vim.list_extend(owned[question.id] or {}, { buf })
end

---@param question lspagent.QuestionEvent
function M.discard(question)
  for _, buf in ipairs(owned[question.id] or {}) do
    if api.nvim_buf_is_valid(buf) then
      vim.tbl_map(windows.close, vim.fn.win_findbuf(buf))
      pcall(api.nvim_buf_delete, buf, { force = true }) -- Closing its window may have wiped it.
    end
  end
  owned[question.id], editable[question.id] = nil, nil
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
  vim.bo[before].bufhidden = "wipe"
  vim.cmd("tab sbuffer " .. before)
  windows.set_options(0, { winbar = " " .. text.for_statusline(text.short_path(question.files[1].path)) })
  vim.cmd.diffthis()
  local win = api.nvim_open_win(buf, true, { split = "right" })
  vim.cmd.diffthis()
  return win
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
    local title = { { is_plan and " Plan  " or " Proposal  ", "LspAgentQuestion" } }
    local bar = windows.bar(vim.list_extend(title, require("lsp-agent.questions").hints(question, true)))
    windows.set_options(win, { winbar = bar, winfixbuf = true, linebreak = true })
  end
  if focus then
    api.nvim_set_current_win(win)
  end
end

return M
