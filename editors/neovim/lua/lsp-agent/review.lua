-- The agent's changes, marked in their buffers and listed in the quickfix list, to keep or revert.

local buffers = require("lsp-agent.buffers")
local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local keys = require("lsp-agent.keys")
local lending = require("lsp-agent.lending")
local marks = require("lsp-agent.marks")
local notify = require("lsp-agent.notify")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.review")
local REPEAT_MS = 1500 -- A key within this time of the last may be a slip.
local TITLE = "Agent changes"

---@class lspagent.Change A hunk, as `keep` and `revert` name it. Its id is unique only in its conversation.
---@field conversation string
---@field uri? string
---@field hunk? string

local reviews = {} ---@type table<string, lspagent.ReviewEntry[]> By conversation.
local marked = {} ---@type table<integer, table<integer, lspagent.Change>> By buffer, then extmark.
local labels = {} ---@type table<string, string> As drawn, by conversation.
local list_id ---@type integer? Our quickfix list.
local decided_at = 0 -- In milliseconds.

---@return { conversation: string, label: string?, file: lspagent.ReviewEntry }[] # A file is there once for each conversation.
function M.files()
  local all = {}
  for conversation, some in vim.spairs(reviews) do
    for _, file in ipairs(some) do
      table.insert(all, { conversation = conversation, label = labels[conversation], file = file })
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
    marked[buf] = nil
    if api.nvim_buf_is_valid(buf) then
      marks.clear(buf, NAMESPACE)
    end
  end
end

---@param buf integer
---@param conversation string
---@param file lspagent.ReviewEntry
local function mark(buf, conversation, file)
  local markings = vim.tbl_map(function(hunk)
    local function hint()
      local is_act = #hunk.added + #hunk.removed == 0
      local chunks = { { is_act and file.status .. "  " or "", "LspAgentQuestion" } }
      if not keys.is_typing() then -- Or they would be text.
        vim.list_extend(chunks, keys.hints({ { "keep", "keep" }, { "revert", "revert" } }))
      end
      return vim.list_extend(
        chunks,
        { labels[conversation] and { "  " .. labels[conversation], "LspAgentMuted" } }
      )
    end
    return { row = hunk.line, count = #hunk.added, lines = hunk.removed, hint = hint }
  end, file.hunks)
  marked[buf] = marked[buf] or {}
  for index, id in ipairs(marks.draw(buf, NAMESPACE, "Added", markings)) do
    marked[buf][id] = { conversation = conversation, uri = file.uri, hunk = file.hunks[index].id }
  end
end

---@param buf integer
function M.draw(buf)
  unmark(buf)
  for _, each in ipairs(M.files()) do
    if buffer_of(each.file) == buf then
      mark(buf, each.conversation, each.file)
    end
  end
end

---@return vim.quickfix.entry[]
local function entries()
  local items = {}
  for _, each in ipairs(M.files()) do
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
  for _, each in ipairs(M.files()) do
    local buf = buffer_of(each.file)
    if buf then
      mark(buf, each.conversation, each.file)
    end
  end
  if list_id and vim.fn.getqflist({ id = list_id }).id == list_id then
    local index = vim.fn.getqflist({ id = list_id, idx = 0 }).idx
    vim.fn.setqflist({}, "r", { id = list_id, items = entries(), idx = math.max(index, 1) })
  end
  require("lsp-agent.diff").refresh()
  lending.sync()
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
end

---@param buf integer
---@return { first: integer, last: integer, change: lspagent.Change }[] places In order, with lines from 1.
local function places(buf)
  local found = {}
  for _, extmark in ipairs(api.nvim_buf_get_extmarks(buf, NAMESPACE, 0, -1, { details = true })) do
    local change = marked[buf] and marked[buf][extmark[1]]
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
  for _, each in ipairs(M.files()) do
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
  if require("lsp-agent.diff").is_current() then
    return require("lsp-agent.diff").jump(step)
  elseif #reachable == 0 then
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
---@return lspagent.Change[] hunks On these lines of a file, of the diff view or of our quickfix list.
local function hunks_on(first, last)
  local buf, found = api.nvim_get_current_buf(), {}
  if require("lsp-agent.diff").is_current() then
    return require("lsp-agent.diff").changes_on(first, last)
  elseif vim.fn.win_gettype() == "quickfix" and list_is_current() then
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

---@return lspagent.Change[] # The hunks that the windows of this tab page show.
local function in_view()
  local found = {}
  for _, win in ipairs(api.nvim_tabpage_list_wins(0)) do
    for _, place in ipairs(places(api.nvim_win_get_buf(win))) do
      local is_shown = place.first <= vim.fn.line("w$", win) and place.last >= vim.fn.line("w0", win)
      if is_shown and not vim.list_contains(found, place.change) then
        table.insert(found, place.change)
      end
    end
  end
  return found
end

---@param verdict "keep"|"revert"
---@param changes lspagent.Change[]
local function apply(verdict, changes)
  decided_at = vim.uv.now()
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

---A key works away from the change too, if only one is in view. Among several, it goes to one.
---@param verdict "keep"|"revert"
---@param scope ""|"file"
---@return fun()
local function key(verdict, scope)
  return function()
    local first, last, is_visual = vim.fn.line("v"), vim.fn.line("."), vim.fn.mode():match("^[vV\22]")
    first, last = math.min(first, last), math.max(first, last)
    if is_visual then
      vim.cmd("normal! \27")
    end
    local shown = in_view()
    local is_here = hunks_on(first, last)[1] or scope == "file" and marked[api.nvim_get_current_buf()]
    if not next(reviews) then
      notify.quiet("There are no changes to review.")
    elseif is_here or is_visual or not shown[1] or vim.uv.now() - decided_at < REPEAT_MS then
      M.decide(verdict, scope, first, last)
    elseif #shown == 1 and scope == "" then
      apply(verdict, shown)
    else
      M.jump(1)
      notify.quiet(("Press it again to %s this %s."):format(verdict, scope == "" and "change" or "file"))
    end
  end
end

lending.offer({
  keep = key("keep", ""),
  revert = key("revert", ""),
  keep_file = key("keep", "file"),
  revert_file = key("revert", "file"),
}, function()
  return next(reviews) ~= nil
    and (
      require("lsp-agent.diff").is_current()
      or vim.fn.win_gettype() == "quickfix" and list_is_current()
      or vim.iter(vim.fn.tabpagebuflist()):any(function(buf)
        return marked[buf] ~= nil
      end)
    )
end)

lending.offer({
  next = function()
    M.jump(1)
  end,
  prev = function()
    M.jump(-1)
  end,
}, function()
  return next(reviews) ~= nil or require("lsp-agent.diff").is_current()
end, { moves = true })

return M
