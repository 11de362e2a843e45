-- Lines of text with their highlights, and what each does when the user picks it.

local text = require("lsp-agent.text")

---@alias lspagent.Chunk [string, string?] Text and highlight group.

---@class lspagent.Page
---@field lines string[]
---@field marks { row: integer, col: integer, options: vim.api.keyset.set_extmark }[]
---@field ids integer[] The extmarks, once it is in a buffer.
---@field targets table<integer, any> By line, from 1.
---@field markdown [integer, integer][] Rows that can be parsed as Markdown by themselves: from 0, without the last.
local Page = {}
Page.__index = Page

local FILL_PRIORITY = 90 -- Under the text's own colours.
local SECTION_LINES, MAX_SECTION_LINES = 30, 150

---@return lspagent.Page
function Page.new()
  return setmetatable({ lines = {}, marks = {}, ids = {}, targets = {}, markdown = {} }, Page)
end

---@param chunks lspagent.Chunk[]
---@param extra? { target?: any, fill?: string, hint?: lspagent.Chunk[] } `fill` highlights the whole line.
function Page:add(chunks, extra)
  local row, line = #self.lines, ""
  for _, chunk in ipairs(chunks) do
    if chunk[2] and chunk[1] ~= "" then
      local options = { end_col = #line + #chunk[1], hl_group = chunk[2] }
      table.insert(self.marks, { row = row, col = #line, options = options })
    end
    line = line .. chunk[1]:gsub("\n", " ")
  end
  self.lines[row + 1] = line
  self.targets[row + 1] = extra and extra.target
  if extra and extra.fill then
    -- With `line_hl_group`, the background of a marked word would be lost.
    local options = { end_row = row + 1, hl_group = extra.fill, hl_eol = true, priority = FILL_PRIORITY }
    table.insert(self.marks, { row = row, col = 0, options = options })
  end
  if extra and extra.hint then
    local options = { virt_text = extra.hint, virt_text_pos = "eol_right_align", hl_mode = "combine" }
    table.insert(self.marks, { row = row, col = 0, options = options })
  end
end

---Colour parts of the last line.
---@param spans? lspagent.Span[]
---@param offset integer The byte from which they count.
---@param length integer They are cut there.
function Page:colour(spans, offset, length)
  for _, span in ipairs(spans or {}) do
    if span[1] < length then
      local options = { end_col = offset + math.min(span[2], length), hl_group = span[3] }
      table.insert(self.marks, { row = #self.lines - 1, col = offset + span[1], options = options })
    end
  end
end

---@param lines string[]
---@param indent string
---@param group? string
function Page:add_lines(lines, indent, group)
  for _, line in ipairs(lines) do
    self:add({ { indent }, { line, group } })
  end
end

---@param width integer
---@return integer # About how many screen rows it takes.
function Page:rows(width)
  local rows = 0
  for _, line in ipairs(self.lines) do
    rows = rows + math.max(math.ceil(vim.api.nvim_strwidth(line) / width), 1)
  end
  return rows
end

---Long text is cut into sections, so that only the last is parsed again as it grows. A code block cannot
---be cut, so the end of a very long one is left plain.
---@param lines string[]
function Page:add_markdown(lines)
  local first, fence = #self.lines, nil
  local function end_section()
    table.insert(self.markdown, { first, math.min(#self.lines, first + MAX_SECTION_LINES) })
    first = #self.lines
  end
  for index, line in ipairs(lines) do
    local length = #self.lines - first
    if not fence and length >= SECTION_LINES then
      local begins_block = lines[index - 1] == "" and line:find("^%S") or line:find("^[-*%d]+%.? ")
      if begins_block or length >= MAX_SECTION_LINES then
        end_section()
      end
    end
    fence = text.fence_after(line, fence)
    table.insert(self.lines, line)
  end
  if #lines > 0 then
    end_section()
  end
end

---@param buf integer
---@param namespace integer
---@param top integer The row at which the page begins.
function Page:highlight(buf, namespace, top)
  for index, mark in ipairs(self.marks) do
    local options = mark.options
    if options.end_row then
      options = vim.tbl_extend("force", options, { end_row = top + options.end_row, strict = false })
    end
    self.ids[index] = vim.api.nvim_buf_set_extmark(buf, namespace, top + mark.row, mark.col, options)
  end
end

---By id, since a line's fill ends on the first line of the next page.
---@param buf integer
---@param namespace integer
function Page:unhighlight(buf, namespace)
  for _, id in ipairs(self.ids) do
    vim.api.nvim_buf_del_extmark(buf, namespace, id)
  end
end

return Page
