-- One conversation's chat buffer. Changes are drawn in batches, and only the lines that differ are written.

local Conversation = require("lsp-agent.chat.conversation")
local Page = require("lsp-agent.page")
local blocks = require("lsp-agent.chat.blocks")
local windows = require("lsp-agent.windows")

local api = vim.api

local BATCH_MS = 40
-- What a wrapped line is indented past: a bullet, a call's signs or a diff's line number.
local HANGING = [[^\s*\(\d\+\.\|[-*•?❯]\( [☐☑]\)\?\|[▸▾] .\) \|^  \+\d\+ [-+ ]\s*]]
local NAMESPACE = api.nvim_create_namespace("lsp-agent.chat")

---@class lspagent.View
---@field id string
---@field cwd? string Where its relative paths begin. Nil until it has been in front.
---@field stale? boolean It is from before a restart of the server, and has not been replayed.
---@field conversation lspagent.Conversation
---@field private buf? integer
---@field private drawn? lspagent.Block[] The list that `pages` shows. A reset makes a new one.
---@field private pages lspagent.Page[] One for each block, and then the footer.
---@field private apart boolean[] For each page, whether it was drawn apart from the one before.
---@field private room lspagent.Room
---@field private held table<integer, { block: lspagent.Block, line?: integer }> Windows that were stopped at the top of a long question.
---@field private dirty table<lspagent.Block, true>
---@field private due boolean
---@field private prepare fun(buf: integer)
local View = {}
View.__index = View

---@param id string
---@param prepare fun(buf: integer) Gives a new buffer its keys.
---@return lspagent.View
function View.new(id, prepare)
  local self = setmetatable({ id = id, prepare = prepare, pages = {}, dirty = {}, due = false }, View)
  self.apart, self.room, self.held = {}, blocks.DEFAULT_ROOM, {}
  self.conversation = Conversation.new(function(block)
    self:changed(block)
  end)
  return self
end

---@param block? lspagent.Block
function View:changed(block)
  if block then
    self.dirty[block] = true
  end
  if self.buf and not self.due then
    self.due = true
    vim.defer_fn(function()
      self.due = false
      self:draw()
      if self.conversation:open_questions()[1] then
        require("lsp-agent.chat.panel").refresh() -- The prompt says which it answers.
      end
    end, BATCH_MS)
  end
end

function View:redraw_questions()
  for _, block in ipairs(self.conversation:open_questions()) do
    self.dirty[block] = true
  end
  self:changed()
end

---Draw again whatever depends on the window's size, or on there being changes to review.
---@param win integer
---@param reviewable boolean
function View:fit(win, reviewable)
  local before = self.room
  self.room = {
    width = math.max(api.nvim_win_get_width(win) - 1, 10),
    height = vim.fn.winheight(win),
    reviewable = reviewable,
  }
  if vim.deep_equal(before, self.room) then
    return
  end
  for _, block in ipairs(self.conversation.blocks) do
    self.dirty[block] = (
      before.width ~= self.room.width
      or block.kind == "ending"
      or block.kind == "question"
    ) or self.dirty[block]
  end
  self:draw()
end

---@return integer buf Made anew if the user has deleted it.
function View:buffer()
  if not self.buf or not api.nvim_buf_is_loaded(self.buf) then
    if self.buf and api.nvim_buf_is_valid(self.buf) then
      api.nvim_buf_delete(self.buf, { force = true })
    end
    self.buf = windows.scratch(("%s/chat"):format(self.id ~= "" and self.id or "new"))
    vim.bo[self.buf].undolevels = -1
    vim.bo[self.buf].formatlistpat = HANGING
    vim.treesitter.language.register("markdown", "lsp-agent-chat")
    self.prepare(self.buf)
    vim.bo[self.buf].filetype = "lsp-agent-chat"
    local function fill()
      self.drawn = nil
      pcall(vim.treesitter.start, self.buf, "markdown") -- Some builds of Neovim lack the parser.
      self:draw()
    end
    api.nvim_create_autocmd("BufReadCmd", { buffer = self.buf, callback = fill }) -- `:edit` empties it.
    fill()
  end
  return self.buf
end

function View:discard()
  if self.buf and api.nvim_buf_is_valid(self.buf) then
    vim.tbl_map(windows.close, vim.fn.win_findbuf(self.buf))
    pcall(api.nvim_buf_delete, self.buf, { force = true }) -- Closing its window may have wiped it.
  end
  self.buf = nil
end

---@private
---@param top integer
---@param before lspagent.Page
---@param page lspagent.Page
function View:replace(top, before, page)
  local old, same = before.lines, 0
  while same < #old and old[same + 1] == page.lines[same + 1] do
    same = same + 1
  end
  before:unhighlight(self.buf, NAMESPACE)
  if same < #old or same < #page.lines then
    windows.set_lines(self.buf, top + same, top + #old, vim.list_slice(page.lines, same + 1))
  end
  page:highlight(self.buf, NAMESPACE, top)
end

---Parse each reply as a document of its own, and nothing else. An open code fence then ends with its
---reply, a command is never shown with its `*` concealed, and only replies in view are parsed at all.
---@private
function View:mark_markdown()
  local highlighter = vim.treesitter.highlighter.active[self.buf]
  if not highlighter then
    return
  end
  local regions, top = {}, 0
  for _, page in ipairs(self.pages) do
    for _, section in ipairs(page.markdown) do
      table.insert(regions, { { top + section[1], 0, top + section[2], 0 } })
    end
    top = top + #page.lines
  end
  ---@diagnostic disable-next-line: invisible
  highlighter.tree:set_included_regions(#regions > 0 and regions or { { { 0, 0, 0, 0 } } })
end

---@private
---@return integer[] wins Those whose view is at the end.
function View:followers()
  local last = api.nvim_buf_line_count(self.buf)
  return vim.tbl_filter(function(win)
    local line = api.nvim_win_get_cursor(win)[1]
    return line == last
      or self.held[win] ~= nil and self.held[win].line == line
      or win ~= api.nvim_get_current_win() and vim.fn.line("w$", win) == last
  end, vim.fn.win_findbuf(self.buf))
end

---@private
---@return { block: lspagent.Block, first: integer, last: integer }[] # The open questions and their lines, from 1.
function View:waiting()
  local found, top = {}, 0
  for index, block in ipairs(self.conversation:open_questions()[1] and self.drawn or {}) do
    local page = self.pages[index]
    if not page or index == #self.pages then
      break -- It has yet to be drawn.
    elseif block.kind == "question" and not block.ending then
      table.insert(
        found,
        { block = block, first = top + (self.apart[index] and 2 or 1), last = top + #page.lines }
      )
    end
    top = top + #page.lines
  end
  return found
end

---@param win integer
---@return lspagent.QuestionEvent? # The oldest that is on the screen.
function View:question_in_view(win)
  for _, one in ipairs(self:waiting()) do
    if one.first <= vim.fn.line("w$", win) and one.last >= vim.fn.line("w0", win) then
      return one.block.event --[[@as lspagent.QuestionEvent]]
    end
  end
end

---@private
---@param win integer
---@return lspagent.Block? # The long question at whose top the window was stopped, if the user has moved on.
function View:passed(win)
  local held = self.held[win]
  if held and held.line ~= api.nvim_win_get_cursor(win)[1] then
    held.line = nil
  end
  return held and not held.line and held.block or nil
end

---Go to the end, and so follow the stream.
---@param win integer
function View:follow(win)
  self:show_end(win, self:passed(win))
end

---If the end would hide the top of a waiting question, stop there instead.
---@private
---@param win integer
---@param passed? lspagent.Block A question not to stop at.
function View:show_end(win, passed)
  local last = api.nvim_buf_line_count(self.buf)
  local question = self:waiting()[1] ---@type table?
  if question and question.block == passed then
    question = nil
  else
    self.held[win] = nil
  end
  api.nvim_win_set_cursor(win, { last, 0 })
  api.nvim_win_call(win, function()
    local height, top = vim.fn.winheight(win), vim.fn.line("w0")
    local function rows_from(line)
      return api.nvim_win_text_height(win, { start_row = line - 1 }).all
    end
    if question and (last - question.first >= height or rows_from(question.first) > height) then
      vim.fn.winrestview({ topline = question.first, lnum = question.first, col = 0, skipcol = 0 })
      self.held[win] = { block = question.block, line = question.first }
    elseif top > 1 and rows_from(top) < height then -- The text has become shorter, or the window taller.
      while top > 1 and rows_from(top - 1) <= height do
        top = top - 1
      end
      vim.fn.winrestview({ topline = top, skipcol = 0 })
    end
  end)
end

function View:draw()
  if not self.buf or not api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local followers, list = self:followers(), self.conversation.blocks
  local passed = {} -- Drawing may move the cursor.
  for _, win in ipairs(followers) do
    passed[win] = self:passed(win)
  end
  if self.drawn ~= list then
    api.nvim_buf_clear_namespace(self.buf, NAMESPACE, 0, -1)
    windows.set_lines(self.buf, 0, -1, {})
    self.drawn, self.pages = list, { Page.new() }
    self.pages[1]:add({})
    followers = vim.fn.win_findbuf(self.buf)
  end
  local footer, top, previous = table.remove(self.pages), 0, nil
  for index, block in ipairs(list) do
    local old, apart = self.pages[index], blocks.is_apart(block, previous)
    if not old or self.dirty[block] or apart ~= self.apart[index] then
      self.pages[index], self.apart[index] = blocks.page(block, apart, self.room), apart
      self:replace(top, old or Page.new(), self.pages[index])
    end
    top = top + #self.pages[index].lines
    previous = self.pages[index].lines[1] and block or previous
  end
  table.insert(self.pages, blocks.footer(self.conversation, self.id))
  self:replace(top, footer, self.pages[#self.pages])
  self.dirty = {}
  self:mark_markdown()
  for _, win in ipairs(followers) do
    self:show_end(win, passed[win])
  end
end

---@param line integer From 1.
---@return lspagent.Block? block
---@return lspagent.Target? target
function View:at(line)
  for index, page in ipairs(self.pages) do
    if line <= #page.lines then
      return assert(self.drawn)[index], page.targets[line]
    end
    line = line - #page.lines
  end
end

---@param is_wanted fun(block: lspagent.Block): boolean
---@return integer[] lines Where each such block begins, from 1.
function View:find(is_wanted)
  self:draw()
  local lines, top = {}, 0
  for index, block in ipairs(self.conversation.blocks) do
    local page = self.pages[index]
    if is_wanted(block) then
      table.insert(lines, top + (page.lines[1] == "" and 2 or 1))
    end
    top = top + #page.lines
  end
  return lines
end

---@param block lspagent.Block
---@param part lspagent.Block The block itself, or a call in it.
---@return integer line Where that begins, from 1.
function View:line_of(block, part)
  local first = self:find(function(other)
    return other == block
  end)[1] or 1
  for line = first, part == block and 0 or api.nvim_buf_line_count(self.buf) do
    local at, target = self:at(line)
    if at ~= block then
      break
    elseif target and target.call == part then
      return line
    end
  end
  return first
end

---@param list lspagent.Block[] Blocks, or parts of them.
---@param unfolded boolean
---@param deep? boolean Their parts too.
function View:fold(list, unfolded, deep)
  local function set(block)
    block.unfolded = unfolded
    vim.tbl_map(set, deep and block.steps or {})
  end
  for _, block in ipairs(vim.tbl_filter(blocks.folds, list)) do
    set(block)
    self.conversation:touch(block)
  end
  self:draw()
end

return View
