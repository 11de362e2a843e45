-- Markdown in the chat. Tables and task lists are drawn here, and the rest is left to the highlighter.

local tables = require("lsp-agent.chat.tables")
local text = require("lsp-agent.text")

local M = {}

local BOXES = { [" "] = "☐", x = "☑", X = "☑" }

---@param page lspagent.Page
---@param source string
---@param width integer
function M.draw(page, source, width)
  local lines, prose, index, fence = text.lines(source), {}, 1, nil
  while lines[index] do
    local line = lines[index]
    local last = not fence and tables.last_line(lines, index)
    if last then
      page:add_markdown(prose)
      tables.draw(page, vim.list_slice(lines, index, last), width)
      prose, index = {}, last
    else
      local marker, box, rest = line:match("^(%s*[-*+%d]+[.)]? )%[([ xX])%]( .*)$")
      table.insert(prose, marker and not fence and marker .. BOXES[box] .. rest or line)
      fence = text.fence_after(line, fence)
    end
    index = index + 1
  end
  page:add_markdown(prose)
end

---Conceal the backslashes with which the server keeps a name from being read as Markdown.
---@param page lspagent.Page
function M.hide_escapes(page)
  local fence
  for _, section in ipairs(page.markdown) do
    for row = section[1], section[2] - 1 do
      local line, at = page.lines[row + 1], 1
      while not fence and line:find("[\\`]", at) do
        at = assert(line:find("[\\`]", at))
        local ticks = line:match("^`+", at)
        if ticks then -- A code span has no escapes.
          at = (line:find(ticks, at + #ticks, true) or at) + #ticks
        else
          local mark = { row = row, col = at - 1, options = { end_col = at, conceal = "" } }
          page.marks[#page.marks + 1], at = line:find("^%p", at + 1) and mark or nil, at + 2
        end
      end
      fence = text.fence_after(line, fence)
    end
  end
end

return M
