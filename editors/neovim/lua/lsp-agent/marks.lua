-- Draws changed lines in one of the user's buffers, without touching its text.

local api = vim.api

local M = {}

local MAX_VIRTUAL_LINES = 200
-- Both give way to a diagnostic: the highest sign is shown, and the lowest text comes first.
local SIGN_PRIORITY, HINT_PRIORITY = 9, 10000

---@class lspagent.Marking
---@field row integer From 0.
---@field count integer How many of the buffer's lines it covers.
---@field group string For those lines.
---@field lines string[] Lines that are not in the buffer.
---@field lines_group string
---@field lines_above boolean Whether they come before the covered lines, or after.
---@field hint? lspagent.Chunk[]

---@param buf integer
---@param marking lspagent.Marking
---@return lspagent.Chunk[][]
local function virtual_lines(buf, marking)
  local tab, padding = (" "):rep(vim.bo[buf].tabstop), (" "):rep(vim.o.columns)
  local lines = vim.tbl_map(function(line)
    return {
      {
        line:sub(1, 1000):gsub("[\r\n]+$", ""):gsub("\t", tab):gsub("%z", " ") .. padding,
        marking.lines_group,
      },
    }
  end, vim.list_slice(marking.lines, 1, MAX_VIRTUAL_LINES))
  if #marking.lines > #lines then
    table.insert(lines, { { ("… and %d more lines"):format(#marking.lines - #lines), "LspAgentMuted" } })
  end
  return lines
end

---@param buf integer
---@param namespace integer
---@param marking lspagent.Marking
---@return integer id Of an extmark that spans it, and moves with the text.
function M.draw(buf, namespace, marking)
  local total = api.nvim_buf_line_count(buf)
  local row = math.min(marking.row, total - 1)
  local last = math.min(row + math.max(marking.count, 1), total) - 1
  if #marking.lines > 0 then
    local above = marking.row < total and (marking.lines_above or marking.count == 0)
    api.nvim_buf_set_extmark(buf, namespace, above and row or last, 0, {
      virt_lines = virtual_lines(buf, marking),
      virt_lines_above = above,
    })
    for _, win in ipairs(above and row == 0 and vim.fn.win_findbuf(buf) or {}) do
      -- Lines above the first are out of sight until the window is scrolled to them.
      if vim.fn.line("w0", win) == 1 then
        api.nvim_win_call(win, function()
          vim.fn.winrestview({ topfill = math.min(#marking.lines, math.floor(vim.fn.winheight(0) / 2)) })
        end)
      end
    end
  end
  if marking.hint then
    api.nvim_buf_set_extmark(buf, namespace, row, 0, {
      virt_text = marking.hint,
      virt_text_pos = "eol_right_align",
      hl_mode = "combine",
      priority = HINT_PRIORITY,
    })
  end
  local group = marking.count > 0 and marking.group or marking.lines_group
  return api.nvim_buf_set_extmark(buf, namespace, row, 0, {
    end_row = last,
    line_hl_group = marking.count > 0 and marking.group or nil,
    sign_text = marking.count > 0 and "▎" or "▔",
    sign_hl_group = group .. "Sign",
    priority = SIGN_PRIORITY,
  })
end

return M
