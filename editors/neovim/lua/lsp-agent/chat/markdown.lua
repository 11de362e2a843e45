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

return M
