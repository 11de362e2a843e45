-- Makes text from files, tools and the model fit for a buffer line, a message or a statusline.

local M = {}

---@param text string
---@return string[] lines Without a last empty one.
function M.lines(text)
  local lines, start = {}, 1
  while start <= #text do -- Several times as fast as vim.split(), and a reply is split at each redraw.
    local stop = text:find("\n", start, true) or #text + 1
    lines[#lines + 1] = text:sub(start, text:byte(stop - 1) == 13 and stop > start and stop - 2 or stop - 1)
    start = stop + 1
  end
  return lines
end

---Lines of a program's output, without colour codes or what a carriage return wrote over.
---@param text string
---@return string[]
function M.output_lines(text)
  return vim.tbl_map(function(line)
    return (line:gsub("\r$", ""):gsub("^.*\r", ""))
  end, M.lines((text:gsub("\27%[[%d;?]*%a", ""))))
end

---@param line string
---@param fence? string The marks that opened the code block that the line is in.
---@return string? fence Those of the block that the next line is in.
function M.fence_after(line, fence)
  local marks = line:match("^%s*([`~][`~][`~]+)")
  if not fence then
    return marks
  end
  local closes = marks and vim.trim(line) == marks and vim.startswith(marks, fence)
  return not closes and fence or nil
end

---@param text string
---@param width integer In screen cells.
---@return string
function M.cut(text, width)
  if #text <= width then
    return text
  end
  text = text:gsub("%z", " ") -- A Vimscript function would take it for a blob.
  if vim.api.nvim_strwidth(text) <= width then
    return text
  end
  text = vim.fn.strcharpart(text, 0, width - 1)
  while text ~= "" and vim.api.nvim_strwidth(text) >= width do
    text = vim.fn.slice(text, 0, -1)
  end
  return text .. "…"
end

---@param text string
---@param width? integer Cut it to this many screen cells.
---@return string
function M.one_line(text, width)
  text = vim.trim((text:gsub("[%z\1-\31\127]+", " ")))
  return width and M.cut(text, width) or text
end

---@param text string
---@return string
function M.for_statusline(text)
  return (M.one_line(text):gsub("%%", "%%%%"))
end

---@param number integer
---@param noun string
---@return string
function M.count(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

---@param path string
---@return string
function M.short_path(path)
  return M.one_line(vim.fn.fnamemodify(path, ":~:."))
end

return M
