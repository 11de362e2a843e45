-- Where the chat's two windows go, and how large they are.

local config = require("lsp-agent.config")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

---@alias lspagent.Layout "side"|"bottom"|"float"|"tab"

---@class lspagent.Frame
---@field chat integer The conversation's window.
---@field prompt integer The window below it.
---@field wanted string The layout that was asked for, which may be "auto".
---@field layout lspagent.Layout
---@field screen integer[] The columns and lines that it was laid out for.
---@field back integer The window that the user came from.

local COLUMNS_FOR_SIDE = 120 -- Leaves 48 for the chat and 71 for the code.
local MIN_BOTTOM_ROWS, MIN_FILE_ROWS = 13, 6
local MAX_FLOAT_COLUMNS = 110
local MAX_PROMPT_ROWS = 12

---@param wanted string
---@return lspagent.Layout
local function choose(wanted)
  if wanted ~= "auto" and vim.list_contains(config.LAYOUTS, wanted) then
    return wanted
  end
  return vim.o.columns >= COLUMNS_FOR_SIDE and "side" or "bottom"
end

---@param layout lspagent.Layout
---@return vim.api.keyset.win_config # Of a split that holds both windows.
local function split_for(layout)
  local options = config.get().chat
  if layout == "side" then
    local width = options.width < 1 and vim.o.columns * options.width or options.width
    return { split = options.side, win = -1, width = math.max(math.floor(width), 1) }
  end
  local height = options.height < 1 and math.max(vim.o.lines * options.height, MIN_BOTTOM_ROWS)
    or options.height
  return {
    split = "below",
    win = -1,
    height = math.max(math.min(math.floor(height), vim.o.lines - MIN_FILE_ROWS), 4),
  }
end

---@param prompt_rows integer
---@return vim.api.keyset.win_config chat
---@return vim.api.keyset.win_config prompt
local function floats_for(prompt_rows)
  local width = math.max(math.min(vim.o.columns - 4, MAX_FLOAT_COLUMNS), 1)
  local margin = math.floor(vim.o.lines / 25)
  local height = math.max(vim.o.lines - vim.o.cmdheight - 1 - 2 * margin - 4 - prompt_rows, 2) -- 4 of borders.
  local both = {
    relative = "editor",
    width = width,
    col = math.floor((vim.o.columns - width) / 2) - 1,
    border = (vim.o.winborder == "" or vim.o.winborder == "none") and "rounded" or nil,
    zindex = 40, -- Below pickers and other dialogs.
  }
  return vim.tbl_extend("error", both, { row = margin, height = height }),
    vim.tbl_extend("error", both, { row = margin + height + 2, height = prompt_rows })
end

---@param frame lspagent.Frame
local function fix_sizes(frame)
  windows.set_options(
    frame.chat,
    { winfixwidth = frame.layout == "side", winfixheight = frame.layout == "bottom" }
  )
  windows.set_options(frame.prompt, { winfixwidth = frame.layout == "side", winfixheight = true })
end

---@param wanted string
---@param chat integer The buffers.
---@param prompt integer
---@return lspagent.Frame
function M.open(wanted, chat, prompt)
  local layout, back = choose(wanted), api.nvim_get_current_win()
  local above, below
  if layout == "float" then
    local first, second = floats_for(2)
    above, below = api.nvim_open_win(chat, false, first), api.nvim_open_win(prompt, false, second)
    for _, win in ipairs({ above, below }) do
      windows.set_options(win, { winhighlight = "NormalFloat:Normal,FloatBorder:WinSeparator" })
    end
  else
    if layout == "tab" then
      vim.cmd("tab sbuffer " .. chat)
    end
    above = layout == "tab" and api.nvim_get_current_win()
      or api.nvim_open_win(chat, false, split_for(layout))
    below = api.nvim_open_win(prompt, false, { split = "below", win = above, height = 2 })
  end
  local screen = { vim.o.columns, vim.o.lines }
  local frame =
    { chat = above, prompt = below, wanted = wanted, layout = layout, screen = screen, back = back }
  windows.reserve(above)
  windows.reserve(below)
  fix_sizes(frame)
  return frame
end

---@param frame lspagent.Frame
function M.close(frame)
  local current = api.nvim_get_current_win()
  local inside = current == frame.chat or current == frame.prompt
  if inside and (frame.layout == "tab" or frame.layout == "float") and api.nvim_win_is_valid(frame.back) then
    api.nvim_set_current_win(frame.back)
  end
  vim.tbl_map(windows.close, vim.tbl_filter(windows.is_ours, { frame.prompt, frame.chat }))
end

---The prompt grows with its text, at the cost of the conversation.
---@param frame lspagent.Frame
function M.fit_prompt(frame)
  local room = api.nvim_win_get_height(frame.chat) + api.nvim_win_get_height(frame.prompt)
  local least, most = room >= 28 and 3 or 1, math.max(math.min(math.floor(room / 3), MAX_PROMPT_ROWS), 1)
  local rows = math.min(math.max(api.nvim_win_text_height(frame.prompt, {}).all, least), most) + 1 -- The title bar.
  if frame.layout == "float" then
    local above, below = floats_for(rows)
    api.nvim_win_set_config(frame.chat, above)
    api.nvim_win_set_config(frame.prompt, below)
  elseif rows ~= api.nvim_win_get_height(frame.prompt) then
    api.nvim_win_set_height(frame.chat, room - rows)
    api.nvim_win_set_height(frame.prompt, rows)
  end
  if api.nvim_win_text_height(frame.prompt, {}).all < rows then
    api.nvim_win_call(frame.prompt, function()
      vim.fn.winrestview({ topline = 1, skipcol = 0 }) -- It scrolled while it was smaller.
    end)
  end
end

---Lay the windows out again if the screen's size has changed. They are moved, so the focus and the mode stay.
---@param frame lspagent.Frame In this tab page.
function M.fit_screen(frame)
  local screen = { vim.o.columns, vim.o.lines }
  if vim.deep_equal(screen, frame.screen) or vim.fn.getcmdwintype() ~= "" then
    return
  end
  local layout = choose(frame.wanted)
  if (layout == "side" or layout == "bottom") and vim.fn.winnr("$") > 2 then
    local moved = pcall(function() -- A tiny screen has no room to split.
      api.nvim_win_set_config(frame.chat, split_for(layout))
      api.nvim_win_set_config(frame.prompt, { split = "below", win = frame.chat })
    end)
    if not moved then
      return
    end
    frame.layout = layout
    fix_sizes(frame)
    local size = split_for(layout)
    if size.width then
      api.nvim_win_set_width(frame.chat, size.width)
    else
      api.nvim_win_set_height(frame.prompt, 2)
      api.nvim_win_set_height(frame.chat, size.height - 3)
    end
  end
  frame.screen = screen
  M.fit_prompt(frame)
end

return M
