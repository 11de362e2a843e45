-- `:Agent diff`: every change under review, or a reply's waiting edits, side by side in a tab page.

local keys = require("lsp-agent.keys")
local notify = require("lsp-agent.notify")
local tabs = require("lsp-agent.tabs")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.diff")
local OPTIONS = {
  number = false,
  relativenumber = false,
  signcolumn = "no",
  foldcolumn = "0",
  statuscolumn = "",
  colorcolumn = "",
  cursorline = false,
  foldenable = false,
  list = false,
  spell = false,
  wrap = false,
  scrollbind = false,
  cursorbind = false,
  diff = false,
}

---@class lspagent.DiffView
---@field buf integer
---@field rows lspagent.DiffRow[]
---@field width? integer
---@field question? lspagent.QuestionEvent Without one it shows the review.
local view ---@type lspagent.DiffView?

---@return boolean
function M.is_current()
  return view ~= nil and view.buf == api.nvim_get_current_buf()
end

function M.close()
  if view then
    tabs.close({ view.buf })
  end
end

---@return integer[] # The first row of each change.
local function starts()
  local found, rows = {}, assert(view).rows
  for index, row in ipairs(rows) do
    local part = row.part
    if part and not part.same and (part.change or not part.note) and part ~= rows[index - 1].part then
      table.insert(found, index)
    end
  end
  return found
end

---@param row? lspagent.DiffRow
---@return string? # It stays the same when the view is drawn again.
local function identity(row)
  local change = row and row.part and row.part.change
  return change and table.concat({ change.conversation, change.uri, change.hunk }, " ")
end

---@param win integer
local function draw_bar(win)
  local question, chunks = assert(view).question, {}
  if question then
    chunks = require("lsp-agent.choices").fitting(question, api.nvim_win_get_width(win) - 10)
  elseif starts()[1] then
    chunks = keys.hints({ { "keep", "keep" }, { "revert", "revert" } })
    for _, pair in ipairs({ { "keep_file", "revert_file", " file" }, { "keep_all", "revert_all", " all" } }) do
      local labels = ("  %s/%s"):format(keys.label(pair[1]) or "", keys.label(pair[2]) or "")
      vim.list_extend(chunks, { { labels, "LspAgentKey" }, { pair[3], "LspAgentMuted" } })
    end
    table.insert(chunks, { "  " })
    vim.list_extend(chunks, keys.hints({ { "next", "next" } }))
    vim.list_extend(chunks, { { "  <CR>", "LspAgentKey" }, { " open", "LspAgentMuted" } })
  end
  local bar = " " .. windows.bar(chunks) .. "%=" .. windows.bar(keys.hints({ { "close", "close " } }))
  windows.set_options(win, { winbar = bar })
end

---The cursor stays on its change or, if that has gone, takes the one that follows.
---@param win integer
local function draw(win)
  local shown, files = assert(view), require("lsp-agent.diff.files")
  local cursor, place, offset = api.nvim_win_get_cursor(win)[1], 1, 0
  for index, start in ipairs(starts()) do
    if start <= cursor then
      place, offset = index, cursor - start
    end
  end
  local was_on = identity(shown.rows[starts()[place]])
  shown.width = api.nvim_win_get_width(win)
  local listed = shown.question and files.of_question(shown.question) or files.of_review()
  shown.rows = require("lsp-agent.diff.columns").rows(listed, shown.width)
  shown.rows[1] = shown.rows[1]
    or { chunks = { { " There are no changes to review.", { "LspAgentMuted" } } } }
  local lines = vim.tbl_map(function(row)
    return table.concat(vim.tbl_map(function(chunk)
      return chunk[1]
    end, row.chunks))
  end, shown.rows)
  windows.set_lines(shown.buf, 0, -1, lines)
  local now = starts()
  local same = was_on
    and vim.iter(now):find(function(start)
      return identity(shown.rows[start]) == was_on
    end)
  api.nvim_win_set_cursor(
    win,
    { math.min(same and same + offset or now[place] or now[#now] or 1, #lines), 0 }
  )
  vim.b[shown.buf].lsp_agent_question = shown.question and shown.question.id
  draw_bar(win)
end

---Out of sight, it is left until its tab page is entered.
function M.refresh()
  local win = view and vim.fn.bufwinid(view.buf) or -1
  if win ~= -1 then
    draw(win)
  end
end

---@param event lspagent.Event
function M.on_event(event)
  local question = view and view.question
  if not (view and question and event.conversation == question.conversation) then
    return
  end
  local is_open = vim.list_contains(require("lsp-agent.questions").all(), question)
  if is_open then
    return
  elseif event.type == "question" and event.files[1] then
    view.question, view.rows =
      event, --[[@as lspagent.QuestionEvent]]
      {}
    M.refresh()
  elseif event.type == "answered" and event.choice == "allow" and question.upcoming[1] then
    return -- The reply's next edit follows.
  elseif vim.list_contains({ "answered", "question", "text", "turnEnd", "closed" }, event.type) then
    M.close()
  end
end

---@param step 1|-1
function M.jump(step)
  local all, line = starts(), vim.fn.line(".")
  local ordered = step > 0 and vim.iter(all) or vim.iter(all):rev()
  local found = ordered:find(function(start)
    return (start - line) * step > 0
  end)
  api.nvim_win_set_cursor(0, { found or all[step > 0 and 1 or #all] or line, 0 })
end

---A file's heading stands for all of the file, and an unchanged line for the change nearest to it.
---@param first integer
---@param last integer
---@return lspagent.Change[]
function M.changes_on(first, last)
  local rows, found, seen = assert(view).rows, {}, {}
  local function add(row)
    local change = row and row.part and row.part.change
    found[#found + 1] = change and not seen[change] and change or nil
    seen[change or false] = true
  end
  local file = rows[first].file
  if first == last and file and not rows[first].part then
    return { file.change }
  end
  vim.tbl_map(add, vim.list_slice(rows, first, last))
  for distance = 1, file and #rows or 0 do
    for _, index in ipairs({ last + distance, first - distance }) do
      if found[1] then
        return found
      end
      add(rows[index] and rows[index].file == file and rows[index])
    end
  end
  return found
end

local function open_file()
  local row = assert(view).rows[vim.fn.line(".")]
  if row.file and vim.fn.filereadable(row.file.path) == 1 then
    M.close()
    windows.open_file(row.file.path, row.line)
  end
end

---@param verdict "keep"|"revert"
local function decide_all(verdict)
  local review = require("lsp-agent.review")
  if assert(view).question or not review.files()[1] then
    return notify.quiet("There are no changes to review here.")
  elseif verdict == "keep" or vim.fn.confirm("Revert all the changes?", "&Yes\n&No", 2) == 1 then
    review.decide(verdict, "all", 1, 1)
  end
end

---@return integer buf
local function create()
  local buf = windows.scratch("diff")
  vim.bo[buf].undolevels = -1
  keys.map(buf, "n", {
    close = M.close,
    keep_all = function()
      decide_all("keep")
    end,
    revert_all = function()
      decide_all("revert")
    end,
  })
  vim.keymap.set("n", "<CR>", open_file, { buffer = buf, desc = "Agent: open the file" })
  local group = api.nvim_create_augroup("lsp-agent.diff", {})
  api.nvim_create_autocmd({ "WinResized", "VimResized" }, {
    group = group,
    callback = function()
      if view and view.width ~= vim.fn.winwidth(vim.fn.bufwinid(buf)) then
        M.refresh()
      end
    end,
  })
  api.nvim_create_autocmd({ "TabEnter", "TextChanged" }, {
    group = group,
    callback = function(event)
      if event.event == "TabEnter" or require("lsp-agent.buffers").is_file(event.buf) then
        M.refresh()
      end
    end,
  })
  api.nvim_create_autocmd("User", {
    group = group,
    pattern = "LspAgentKeys",
    callback = function()
      vim.tbl_map(draw_bar, vim.fn.win_findbuf(buf))
    end,
  })
  api.nvim_create_autocmd("WinClosed", {
    group = group,
    callback = vim.schedule_wrap(function()
      if view and view.buf == buf and not vim.fn.win_findbuf(buf)[1] then
        M.close()
      end
    end),
  })
  api.nvim_create_autocmd("BufUnload", {
    group = group,
    buffer = buf,
    callback = function()
      view = nil
      api.nvim_del_augroup_by_id(group)
    end,
  })
  return buf
end

---Show the waiting edit, with the reply's later ones. If none waits, show the changes under review.
function M.open()
  local question = require("lsp-agent.questions").meant()
  question = question and question.files[1] and question or nil
  if vim.fn.getcmdwintype() ~= "" then
    return notify.quiet("Close the command-line window first.")
  elseif not question and not require("lsp-agent.review").files()[1] then
    return notify.quiet("There are no changes to review.")
  end
  M.close()
  vim.cmd.stopinsert()
  local buf = create()
  tabs.open(buf)
  view = { buf = buf, rows = {}, question = question }
  windows.set_options(0, OPTIONS)
  vim.bo[buf].filetype = "lsp-agent-diff"
  draw(api.nvim_get_current_win())
  require("lsp-agent.lending").sync()
end

-- Only the rows in view are coloured, so that a long diff opens at once.
api.nvim_set_decoration_provider(NAMESPACE, {
  on_win = function(_, _, buf)
    return view ~= nil and view.buf == buf
  end,
  on_line = function(_, _, buf, index)
    local row, column = view and view.rows[index + 1], 0
    for _, chunk in ipairs(row and row.chunks or {}) do
      for layer, group in ipairs(chunk[2]) do -- An ephemeral mark takes only one group.
        local options = { end_col = column + #chunk[1], hl_group = group, priority = layer, ephemeral = true }
        api.nvim_buf_set_extmark(buf, NAMESPACE, index, column, options)
      end
      column = column + #chunk[1]
    end
  end,
})

require("lsp-agent.lending").offer({ diff = M.open }, function()
  return require("lsp-agent.questions").expected() or require("lsp-agent.review").files()[1] ~= nil
end)

return M
