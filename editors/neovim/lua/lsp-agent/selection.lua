-- The text that a command is about.

local positions = require("lsp-agent.positions")

local api = vim.api

local M = {}

---@class lspagent.Selection
---@field buf integer
---@field first integer Lines count from 1, and include the last.
---@field last integer
---@field range lsp.Range
---@field text string

---@param buf integer
---@param first integer
---@param last integer
---@return lspagent.Selection
function M.of_lines(buf, first, last)
  local lines = api.nvim_buf_get_lines(buf, first - 1, last, false)
  return {
    buf = buf,
    first = first,
    last = last,
    range = { start = positions.at(buf, first - 1, 0), ["end"] = positions.at(buf, last - 1, #lines[#lines]) },
    text = table.concat(lines, "\n"),
  }
end

---A command's range. Where that is a visual selection of less than whole lines, it is exactly that.
---@param call vim.api.keyset.create_user_command.command_args
---@return lspagent.Selection?
function M.of_command(call)
  if call.range == 0 then
    return nil
  end
  local buf = api.nvim_get_current_buf()
  local selection = M.of_lines(buf, math.max(call.line1, 1), math.max(call.line2, 1))
  local from, to, kind = vim.fn.getpos("'<"), vim.fn.getpos("'>"), vim.fn.visualmode()
  if call.range == 2 and from[2] == call.line1 and to[2] == call.line2 and kind ~= "V" and kind ~= "" then
    local lines = vim.fn.getregion(from, to, { type = kind })
    selection.text = table.concat(lines, "\n")
    if kind == "v" then
      local end_column = (#lines == 1 and from[3] - 1 or 0) + #lines[#lines]
      selection.range.start = positions.at(buf, from[2] - 1, from[3] - 1)
      selection.range["end"] = positions.at(buf, to[2] - 1, end_column)
    end
  end
  return selection
end

---The cursor's line in the active file.
---@return lspagent.Selection?
function M.at_cursor()
  local buf = require("lsp-agent.buffers").active()
  if not buf then
    return nil
  end
  local win = buf == api.nvim_get_current_buf() and 0 or vim.fn.bufwinid(buf)
  local line = win >= 0 and api.nvim_win_get_cursor(win)[1] or math.max(api.nvim_buf_get_mark(buf, '"')[1], 1)
  return M.of_lines(buf, line, line)
end

return M
