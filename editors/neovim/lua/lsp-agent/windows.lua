-- The plugin's own buffers and floats, and the window in which the user's files open.

local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local reserved = {} ---@type table<integer, integer> The buffer that belongs in each of our windows.

---A buffer that is no file. Its text is never read as a modeline.
---@param name? string
---@param lines? string[]
---@return integer
function M.scratch(name, lines)
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].modeline = false
  if name then
    require("lsp-agent.sessions").name(buf, name)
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

---Move a buffer that was opened in a reserved window to the user's own, with its cursor and the focus.
---@param win integer
local function pass_on(win)
  local home = reserved[win]
  if not api.nvim_win_is_valid(win) then
    reserved[win] = nil
    return
  end
  local buf, cursor = api.nvim_win_get_buf(win), api.nvim_win_get_cursor(win)
  if buf == home or vim.fn.getcmdwintype() ~= "" then
    return
  end
  local focused, target = win == api.nvim_get_current_win(), M.for_files()
  api.nvim_win_call(target, function()
    vim.cmd("normal! m'")
    local hidden = vim.o.hidden
    vim.o.hidden = true -- The buffer that it replaces may have unsaved changes.
    api.nvim_win_set_buf(target, buf)
    vim.o.hidden = hidden
    api.nvim_win_set_cursor(target, cursor)
    vim.cmd("silent! foldopen!")
  end)
  if focused then
    api.nvim_set_current_win(target)
  end
  if not api.nvim_win_is_valid(win) then
    return
  elseif api.nvim_buf_is_loaded(home) then
    api.nvim_win_set_buf(win, home)
  else
    M.close(win)
  end
end

---Keep a window for one buffer. Unlike with 'winfixbuf', opening a file there works: it lands in the user's window.
---@param win integer
---@param buf? integer By default, the one that it shows.
function M.reserve(win, buf)
  if reserved[win] then
    pass_on(win)
  end
  reserved[win] = buf or api.nvim_win_get_buf(win)
  if api.nvim_win_get_buf(win) ~= reserved[win] then
    api.nvim_win_set_buf(win, reserved[win])
  end
  api.nvim_create_autocmd({ "BufWinEnter", "BufEnter" }, {
    group = api.nvim_create_augroup("lsp-agent.reserved", {}),
    -- Later, because the command that opens a file has yet to place the cursor.
    callback = vim.schedule_wrap(function()
      for _, one in ipairs(vim.tbl_keys(reserved)) do
        if reserved[one] then
          pass_on(one)
        end
      end
    end),
  })
end

---Close a window, and show its buffer in the user's own.
---@param win integer
function M.move_to_files(win)
  reserved[win] = -1 -- No buffer comes back to it.
  pass_on(win)
end

---Let a reserved window show any buffer again.
---@param win integer
function M.release(win)
  reserved[win] = nil
  M.set_options(win, { winfixbuf = false, winfixwidth = false, winfixheight = false })
end

---@param win integer
---@return boolean # Whether it is reserved, or was and still shows a buffer of ours.
function M.is_ours(win)
  return api.nvim_win_is_valid(win)
    and (reserved[win] ~= nil or require("lsp-agent.sessions").has_named(api.nvim_win_get_buf(win)))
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
  M.reserve(win)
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
  if not (win and api.nvim_win_is_valid(win)) or pcall(api.nvim_win_close, win, true) then
    return
  end
  -- It is the last window, so it stays, as an ordinary one.
  M.release(win)
  local file = require("lsp-agent.buffers").active()
  if file then
    api.nvim_win_set_buf(win, file)
  else
    api.nvim_win_call(win, vim.cmd.enew)
  end
end

---@param tab integer Its number.
---@return integer? win
function M.editing_window(tab)
  local wins = {
    vim.fn.win_getid(vim.fn.tabpagewinnr(tab), tab),
    vim.fn.win_getid(vim.fn.tabpagewinnr(tab, "#"), tab),
  }
  local all = api.nvim_tabpage_list_wins(api.nvim_list_tabpages()[tab])
  local last = vim.fn.win_findbuf(require("lsp-agent.state").active or -1)
  vim.list_extend(vim.list_extend(wins, last), all)
  return vim.iter(wins):find(function(win)
    return vim.list_contains(all, win)
      and vim.fn.win_gettype(win) == ""
      and not (reserved[win] or vim.wo[win].winfixbuf)
      and vim.bo[api.nvim_win_get_buf(win)].buftype == ""
  end)
end

---The window that the user last edited in, or a new one. From a tab page of ours, it is in the one before.
---@return integer
function M.for_files()
  local win = M.editing_window(vim.fn.tabpagenr())
  local is_ours = vim.iter(api.nvim_tabpage_list_wins(0)):all(function(one)
    return reserved[one] ~= nil or vim.fn.win_gettype(one) ~= ""
  end)
  for _, tab in
    ipairs(is_ours and { vim.fn.tabpagenr("#"), unpack(vim.fn.range(1, vim.fn.tabpagenr("$"))) } or {})
  do
    win = win or tab > 0 and M.editing_window(tab) or nil
  end
  return win or api.nvim_open_win(api.nvim_create_buf(true, false), false, { split = "left", win = -1 })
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
