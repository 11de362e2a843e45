-- The plugin's own buffers and floats, and the window in which the user's files open.

local text = require("lsp-agent.text")

local api = vim.api

local M = {}

---A buffer that is no file. Its text is never read as a modeline.
---@param name? string
---@param lines? string[]
---@return integer
function M.scratch(name, lines)
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  if name then
    api.nvim_buf_set_name(buf, "agent://" .. name)
  end
  if lines then
    local levels = vim.bo[buf].undolevels
    vim.bo[buf].undolevels = -1
    api.nvim_buf_set_lines(buf, 0, -1, false, lines)
    vim.bo[buf].undolevels = levels
  end
  return buf
end

---Replace lines in a buffer that the user cannot change.
---@param buf integer
---@param first integer
---@param last integer
---@param lines string[]
function M.set_lines(buf, first, last, lines)
  vim.bo[buf].modifiable = true
  api.nvim_buf_set_lines(buf, first, last, false, lines)
  vim.bo[buf].modifiable = false
end

---Set options for this buffer in this window alone, so that no other inherits them.
---@param win integer
---@param options table<string, any>
function M.set_options(win, options)
  for name, value in pairs(options) do
    api.nvim_set_option_value(name, value, { win = win, scope = "local" })
  end
end

---@param chunks [string, string?][] Text and highlight group.
---@return string
function M.bar(chunks)
  return table.concat(vim.tbl_map(function(chunk)
    local escaped = chunk[1]:gsub("%c", " "):gsub("%%", "%%%%")
    return chunk[2] and ("%%#%s#%s%%*"):format(chunk[2], escaped) or escaped
  end, chunks))
end

---A focused float in the middle of the screen, which goes when the user leaves it.
---@param buf integer
---@param title string
---@param footer? [string, string][]
---@return integer win
function M.float(buf, title, footer)
  local width = math.max(math.min(vim.o.columns - 4, 92), 1)
  local height = math.max(math.min(vim.o.lines - 6, api.nvim_buf_line_count(buf)), 1)
  local win = api.nvim_open_win(buf, true, {
    relative = "editor",
    width = width,
    height = height,
    row = math.floor((vim.o.lines - height) / 2) - 2,
    col = math.floor((vim.o.columns - width) / 2) - 1,
    style = "minimal",
    border = vim.o.winborder == "" and "rounded" or nil,
    title = " " .. text.one_line(title, width - 4) .. " ",
    footer = footer,
  })
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].modifiable = false
  local function close()
    M.close(win)
  end
  require("lsp-agent.keys").map(buf, "n", { close = close })
  vim.keymap.set("n", "<Esc>", close, { buffer = buf })
  api.nvim_create_autocmd("WinEnter", {
    callback = function()
      if api.nvim_win_get_config(0).relative == "" then
        vim.schedule(close)
        return true
      end
    end,
  })
  return win
end

---@param win? integer
function M.close(win)
  if win and api.nvim_win_is_valid(win) and not pcall(api.nvim_win_close, win, true) then
    -- It is the last window, so it stays, as an ordinary one.
    vim.wo[win].winfixbuf = false
    api.nvim_win_call(win, vim.cmd.enew)
  end
end

---The window that the user last edited in, or a new one.
---@return integer
function M.for_files()
  local wins = { api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")) }
  for _, win in ipairs(vim.list_extend(wins, api.nvim_tabpage_list_wins(0))) do
    local ordinary = win ~= 0 and vim.fn.win_gettype(win) == "" and not vim.wo[win].winfixbuf
    if ordinary and vim.bo[api.nvim_win_get_buf(win)].buftype == "" then
      return win
    end
  end
  return api.nvim_open_win(api.nvim_create_buf(true, false), false, { split = "left", win = -1 })
end

---@param path string
---@param line? integer From 1.
function M.open_file(path, line)
  api.nvim_set_current_win(M.for_files())
  vim.cmd("normal! m'")
  local buf = vim.fn.bufadd(path)
  vim.bo[buf].buflisted = true
  api.nvim_set_current_buf(buf)
  if line then
    api.nvim_win_set_cursor(0, { math.max(math.min(line, api.nvim_buf_line_count(buf)), 1), 0 })
    vim.cmd("normal! zv")
  end
end

return M
