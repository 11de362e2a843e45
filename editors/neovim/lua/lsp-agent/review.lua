-- The agent's changes, marked in their buffers and listed in the quickfix list, to keep or revert.

local buffers = require("lsp-agent.buffers")
local client = require("lsp-agent.client")
local keys = require("lsp-agent.keys")
local notify = require("lsp-agent.notify")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.review")
local TITLE = "Agent changes"

local projects = {} ---@type table<string, lspagent.ReviewFile[]> By root.
local marked = {} ---@type table<integer, { hunks: table<integer, lspagent.Hunk>, give_back: fun() }> By buffer.
local list_id ---@type integer? Our quickfix list.

---@return lspagent.ReviewFile[]
local function files()
  local all = {}
  for _, some in vim.spairs(projects) do
    vim.list_extend(all, some)
  end
  return all
end

---@param file lspagent.ReviewFile
---@return integer?
local function buffer_of(file)
  return file.status ~= "deleted" and buffers.find(vim.uri_to_fname(file.uri)) or nil
end

---@param buf integer
local function unmark(buf)
  if marked[buf] then
    marked[buf].give_back()
    marked[buf] = nil
    if api.nvim_buf_is_valid(buf) then
      api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
    end
  end
end

---@return table<string, function>
local function key_actions()
  local actions = {}
  for name, command in pairs({
    next = "next",
    prev = "prev",
    keep = "keep",
    revert = "revert",
    keep_file = "keep file",
    revert_file = "revert file",
  }) do
    actions[name] = function()
      vim.cmd.Agent(command)
    end
  end
  return actions
end

---@param buf integer
---@param file lspagent.ReviewFile
local function mark(buf, file)
  marked[buf] = { hunks = {}, give_back = keys.borrow(buf, key_actions()) }
  local hint = keys.hints({ { "keep", "keep" }, { "revert", "revert" } })
  for _, hunk in ipairs(file.hunks) do
    local is_act = #hunk.added + #hunk.removed == 0
    local id = require("lsp-agent.marks").draw(buf, NAMESPACE, {
      row = hunk.line,
      count = #hunk.added,
      group = "LspAgentAdded",
      lines = hunk.removed,
      lines_group = "LspAgentRemoved",
      lines_above = true,
      hint = is_act and vim.list_extend({ { file.status .. "  ", "LspAgentQuestion" } }, hint) or hint,
    })
    marked[buf].hunks[id] = hunk
  end
end

---@param buf integer
function M.draw(buf)
  unmark(buf)
  for _, file in ipairs(files()) do
    if not marked[buf] and buffer_of(file) == buf then
      mark(buf, file)
    end
  end
end

---@return vim.quickfix.entry[]
local function entries()
  local items = {}
  for _, file in ipairs(files()) do
    for _, hunk in ipairs(file.hunks) do
      local summary = ("+%d -%d  %s"):format(
        #hunk.added,
        #hunk.removed,
        vim.trim(hunk.added[1] or hunk.removed[1] or "")
      )
      if file.status == "moved" and #hunk.added + #hunk.removed == 0 then
        summary = "moved from " .. text.short_path(vim.uri_to_fname(assert(file.from)))
      elseif file.status == "created" or file.status == "deleted" then
        summary = file.status
      end
      table.insert(items, {
        filename = vim.uri_to_fname(file.uri),
        lnum = hunk.line + 1,
        text = text.one_line(summary, 200),
        user_data = { hunk = hunk.id, uri = file.uri },
      })
    end
  end
  return items
end

---@return boolean
local function list_is_current()
  return list_id ~= nil and vim.fn.getqflist({ id = 0 }).id == list_id
end

local function redraw()
  vim.tbl_map(unmark, vim.tbl_keys(marked))
  for _, file in ipairs(files()) do
    local buf = buffer_of(file)
    if buf and not marked[buf] then
      mark(buf, file)
    end
  end
  if list_id and vim.fn.getqflist({ id = list_id }).id == list_id then
    local index = vim.fn.getqflist({ id = list_id, idx = 0 }).idx
    vim.fn.setqflist({}, "r", { id = list_id, items = entries(), idx = math.max(index, 1) })
  end
end

---@param params { root: string, files: lspagent.ReviewFile[] }
function M.update(params)
  projects[params.root] = params.files
  redraw()
end

function M.forget_all()
  projects = {}
  redraw()
end

function M.list()
  local items = entries()
  if #items == 0 then
    return notify.quiet("There are no changes to review.")
  end
  vim.fn.setqflist({}, list_is_current() and "r" or " ", { title = TITLE, items = items })
  list_id = vim.fn.getqflist({ id = 0 }).id
  api.nvim_set_current_win(require("lsp-agent.windows").for_files())
  vim.cmd(("belowright copen %d"):format(math.min(#items + 1, 10)))
  local actions = key_actions()
  actions.next, actions.prev = nil, nil
  keys.map(api.nvim_get_current_buf(), "n", actions)
end

---@param buf integer
---@return { first: integer, last: integer, hunk: lspagent.Hunk }[] places In order, with lines from 1.
local function places(buf)
  local found = {}
  for _, extmark in ipairs(api.nvim_buf_get_extmarks(buf, NAMESPACE, 0, -1, { details = true })) do
    local hunk = marked[buf] and marked[buf].hunks[extmark[1]]
    if hunk then
      table.insert(
        found,
        { first = extmark[2] + 1, last = (extmark[4].end_row or extmark[2]) + 1, hunk = hunk }
      )
    end
  end
  return found
end

---Go to the next or the previous hunk, in the next file if this one has no more.
---@param step 1|-1
function M.jump(step)
  local windows = require("lsp-agent.windows")
  local reachable = vim.tbl_filter(function(file)
    return file.status ~= "deleted" and #file.hunks > 0
  end, files())
  if #reachable == 0 then
    return notify.quiet("There are no changes to go to.")
  end
  api.nvim_set_current_win(windows.for_files())
  local buf, line = api.nvim_get_current_buf(), vim.fn.line(".")
  local here = vim.iter(places(buf))
  local place = (step > 0 and here or here:rev()):find(function(one)
    return (one.first - line) * step > 0
  end)
  if place then
    return windows.open_file(api.nvim_buf_get_name(buf), place.first)
  end
  local index = step > 0 and 0 or 1
  for position, file in ipairs(reachable) do
    index = buffer_of(file) == buf and position or index
  end
  local file = reachable[(index + step - 1) % #reachable + 1]
  windows.open_file(vim.uri_to_fname(file.uri), file.hunks[step > 0 and 1 or #file.hunks].line + 1)
end

---@param first integer
---@param last integer
---@return { hunk: string, uri: string }[] hunks On these lines of a file, or of our quickfix list.
local function hunks_on(first, last)
  local buf, found = api.nvim_get_current_buf(), {}
  if vim.fn.win_gettype() == "quickfix" and list_is_current() then
    for _, item in ipairs(vim.list_slice(vim.fn.getqflist(), first, last)) do
      table.insert(found, item.user_data)
    end
  end
  for _, place in ipairs(places(buf)) do
    if place.first <= last and place.last >= first then
      table.insert(found, { hunk = place.hunk.id, uri = vim.uri_from_bufnr(buf) })
    end
  end
  return found
end

---@param verdict "keep"|"revert"
---@param scope string "file", "all", or empty for the hunks on the lines.
---@param first integer
---@param last integer
function M.decide(verdict, scope, first, last)
  local hunks, buf = hunks_on(first, last), api.nvim_get_current_buf()
  if scope == "all" then
    client.execute(verdict)
  elseif scope == "file" and (hunks[1] or marked[buf]) then
    client.execute(verdict, { uri = hunks[1] and hunks[1].uri or vim.uri_from_bufnr(buf) })
  elseif scope == "" and hunks[1] then
    for _, hunk in vim.iter(hunks):rev():enumerate() do
      client.execute(verdict, hunk)
    end
  elseif scope == "" or scope == "file" then
    notify.quiet(("No change here. See :Agent changes, or :Agent %s all."):format(verdict))
  else
    notify.warn(('Use ":Agent %s" alone, or with "file" or "all".'):format(verdict))
  end
end

return M
