-- Lines of text with their highlights, and what each does when the user picks it.

---@alias lspagent.Chunk [string, string?] Text and highlight group.

---@class lspagent.Page
---@field lines string[]
---@field marks { row: integer, col: integer, options: vim.api.keyset.set_extmark }[]
---@field targets table<integer, any> By line, from 1.
---@field markdown? [integer, integer] The rows that hold Markdown, from 0 and without the last.
local Page = {}
Page.__index = Page

---@return lspagent.Page
function Page.new()
  return setmetatable({ lines = {}, marks = {}, targets = {} }, Page)
end

---@param chunks lspagent.Chunk[]
---@param extra? { target?: any, fill?: string } `fill` highlights the whole line.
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
    table.insert(self.marks, { row = row, col = 0, options = { line_hl_group = extra.fill } })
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

---@param lines string[]
function Page:add_markdown(lines)
  self.markdown = #lines > 0 and { #self.lines, #self.lines + #lines } or nil
  vim.list_extend(self.lines, lines)
end

---@param buf integer
---@param namespace integer
---@param top integer The row at which the page begins.
function Page:highlight(buf, namespace, top)
  for _, mark in ipairs(self.marks) do
    vim.api.nvim_buf_set_extmark(buf, namespace, top + mark.row, mark.col, mark.options)
  end
end

return Page
