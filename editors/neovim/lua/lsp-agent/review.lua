-- The agent's changes, marked in their buffers and listed in the quickfix list, to keep or revert.

local buffers = require("lsp-agent.buffers")
local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local keys = require("lsp-agent.keys")
local notify = require("lsp-agent.notify")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.review")
local TITLE = "Agent changes"

---@class lspagent.Change A hunk, as `keep` and `revert` name it. Its id is unique only in its conversation.
---@field conversation string
---@field uri? string
---@field hunk? string

local reviews = {} ---@type table<string, lspagent.ReviewEntry[]> By conversation.
local marked = {} ---@type table<integer, { hunks: table<integer, lspagent.Change>, give_back: fun() }> By buffer.
local labels = {} ---@type table<string, string> As drawn, by conversation.
local list_id ---@type integer? Our quickfix list.

---@return { conversation: string, file: lspagent.ReviewEntry }[] # A file is there once for each conversation.
local function files()
  local all = {}
  for conversation, some in vim.spairs(reviews) do
    for _, file in ipairs(some) do
      table.insert(all, { conversation = conversation, file = file })
    end
  end
  return all
end

---@return table<string, string> # Whose each review is. Empty if all changes are of the conversation in front.
local function wanted_labels()
  local wanted = {}
  if vim.tbl_count(reviews) > 1 or not reviews[state.front] then
    for conversation in pairs(reviews) do
      wanted[conversation] = ("“%s”"):format(conversations.title(conversation, 20))
    end
  end
  return wanted
end

---@param file lspagent.ReviewEntry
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
---@param conversation string
---@param file lspagent.ReviewEntry
local function mark(buf, conversation, file)
  marked[buf] = marked[buf] or { hunks = {}, give_back = keys.borrow(buf, key_actions()) }
  local hint = keys.hints({ { "keep", "keep" }, { "revert", "revert" } })
  if labels[conversation] then
    table.insert(hint, { "  " .. labels[conversation], "LspAgentMuted" })
  end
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
    marked[buf].hunks[id] = { conversation = conversation, uri = file.uri, hunk = hunk.id }
  end
end

---@param buf integer
function M.draw(buf)
  unmark(buf)
  for _, each in ipairs(files()) do
    if buffer_of(each.file) == buf then
      mark(buf, each.conversation, each.file)
    end
  end
end

---@return vim.quickfix.entry[]
local function entries()
  local items = {}
  for _, each in ipairs(files()) do
    local file = each.file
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
        text = text.one_line((labels[each.conversation] or "") .. " " .. summary, 200),
        user_data = { conversation = each.conversation, uri = file.uri, hunk = hunk.id },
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
  labels = wanted_labels()
  for _, each in ipairs(files()) do
    local buf = buffer_of(each.file)
    if buf then
      mark(buf, each.conversation, each.file)
    end
  end
  if list_id and vim.fn.getqflist({ id = list_id }).id == list_id then
    local index = vim.fn.getqflist({ id = list_id, idx = 0 }).idx
    vim.fn.setqflist({}, "r", { id = list_id, items = entries(), idx = math.max(index, 1) })
  end
end

---@param review lspagent.Review
function M.update(review)
  reviews[review.conversation] = #review.files > 0 and review.files or nil
  redraw()
end

function M.on_status()
  if not vim.deep_equal(labels, wanted_labels()) then
    redraw()
  end
end

function M.forget_all()
  reviews = {}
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
---@return { first: integer, last: integer, change: lspagent.Change }[] places In order, with lines from 1.
local function places(buf)
  local found = {}
  for _, extmark in ipairs(api.nvim_buf_get_extmarks(buf, NAMESPACE, 0, -1, { details = true })) do
    local change = marked[buf] and marked[buf].hunks[extmark[1]]
    if change then
      table.insert(
        found,
        { first = extmark[2] + 1, last = (extmark[4].end_row or extmark[2]) + 1, change = change }
      )
    end
  end
  return found
end

---@return { file: lspagent.ReviewEntry, first: integer, last: integer }[] # Each file once, with the lines of its outer hunks.
local function reachable_files()
  local found, by_uri = {}, {}
  for _, each in ipairs(files()) do
    local file = each.file
    for _, hunk in ipairs(file.status ~= "deleted" and file.hunks or {}) do
      if not by_uri[file.uri] then
        by_uri[file.uri] = { file = file, first = math.huge, last = 0 }
        table.insert(found, by_uri[file.uri])
      end
      local span = by_uri[file.uri]
      span.first, span.last = math.min(span.first, hunk.line + 1), math.max(span.last, hunk.line + 1)
    end
  end
  return found
end

---Go to the next or the previous hunk, in the next file if this one has no more.
---@param step 1|-1
function M.jump(step)
  local windows = require("lsp-agent.windows")
  local reachable = reachable_files()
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
  for position, span in ipairs(reachable) do
    index = buffer_of(span.file) == buf and position or index
  end
  local span = reachable[(index + step - 1) % #reachable + 1]
  windows.open_file(vim.uri_to_fname(span.file.uri), step > 0 and span.first or span.last)
end

---@param first integer
---@param last integer
---@return lspagent.Change[] hunks On these lines of a file, or of our quickfix list.
local function hunks_on(first, last)
  local buf, found = api.nvim_get_current_buf(), {}
  if vim.fn.win_gettype() == "quickfix" and list_is_current() then
    for _, item in ipairs(vim.list_slice(vim.fn.getqflist(), first, last)) do
      table.insert(found, item.user_data)
    end
  end
  for _, place in ipairs(places(buf)) do
    if place.first <= last and place.last >= first then
      table.insert(found, place.change)
    end
  end
  return found
end

---@param verdict "keep"|"revert"
---@param changes lspagent.Change[]
local function apply(verdict, changes)
  for index = #changes, 1, -1 do
    client.execute(verdict, changes[index])
  end
end

---@param verdict "keep"|"revert"
---@param changes lspagent.Change[] One for each conversation.
---@param where string
local function ask_whose(verdict, changes, where)
  local items = vim.tbl_map(function(change)
    local id, count = change.conversation, 0
    for _, file in ipairs(reviews[id] or {}) do
      count = count + ((change.uri or file.uri) == file.uri and #file.hunks or 0)
    end
    local title = conversations.title(id, 40) .. (id == state.front and " (this one)" or "")
    return {
      label = ("%s · %s"):format(title, text.count(change.hunk and 1 or count, "hunk")),
      changes = { change },
    }
  end, changes)
  if #changes > 1 then
    table.insert(items, { label = "All of them", changes = changes })
  end
  vim.ui.select(items, {
    prompt = ("%s whose changes%s?"):format(verdict:gsub("^%l", string.upper), where),
    kind = "lsp-agent." .. verdict,
    format_item = function(item)
      return item.label
    end,
  }, function(item)
    if item then
      apply(verdict, item.changes)
    end
  end)
end

---@param uri? string
---@return lspagent.Change[] # One for each conversation that has changes in that file, or anywhere.
local function owners(uri)
  local found = {}
  for conversation, some in vim.spairs(reviews) do
    if vim.iter(some):any(function(file)
      return (uri or file.uri) == file.uri
    end) then
      table.insert(
        found,
        conversation == state.front and 1 or #found + 1,
        { conversation = conversation, uri = uri }
      )
    end
  end
  return found
end

---@param verdict "keep"|"revert"
---@param scope string "file", "all", or empty for the hunks on the lines.
---@param first integer
---@param last integer
function M.decide(verdict, scope, first, last)
  local hunks = hunks_on(first, last)
  local in_file = hunks[1] or vim.tbl_get(places(api.nvim_get_current_buf()), 1, "change")
  local function is_shared(changes)
    return vim.iter(changes):any(function(change)
      return change.conversation ~= changes[1].conversation
    end)
  end
  if scope == "all" and next(labels) then
    ask_whose(verdict, owners(), "")
  elseif scope == "all" then
    client.execute(verdict, conversations.front())
  elseif scope == "file" and in_file and is_shared(owners(in_file.uri)) then
    ask_whose(verdict, owners(in_file.uri), " in this file")
  elseif scope == "file" and in_file then
    apply(verdict, owners(in_file.uri))
  elseif scope == "" and first == last and is_shared(hunks) then
    ask_whose(verdict, hunks, " on this line")
  elseif scope == "" and hunks[1] then
    apply(verdict, hunks)
  elseif scope == "" or scope == "file" then
    notify.quiet(("No change here. See :Agent changes, or :Agent %s all."):format(verdict))
  else
    notify.warn(('Use ":Agent %s" alone, or with "file" or "all".'):format(verdict))
  end
end

return M
