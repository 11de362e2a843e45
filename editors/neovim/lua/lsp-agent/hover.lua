-- `:Agent hover`: streams an answer into a float at the cursor.

local text = require("lsp-agent.text")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local BATCH_MS = 40
local MAX_WIDTH, MAX_HEIGHT = 80, 20

---@class lspagent.Hover
---@field id string Of its prompt.
---@field conversation? string The one that answers. Nil until the server has taken the prompt.
---@field win integer
---@field buf integer
---@field room integer The rows that it may take.
---@field text string
---@field note string Shown while there is no text.
---@field speaker? string|false The id of the side question, or false for the main turn. Nil until it begins.
---@field due? boolean

local hover ---@type lspagent.Hover?

function M.close()
  local win = hover and hover.win
  hover = nil
  api.nvim_create_augroup("lsp-agent.hover", {})
  windows.close(win)
end

---@param conversation string
---@return boolean # Whether the float shows this conversation's answer.
function M.shows(conversation)
  return hover ~= nil and hover.conversation == conversation
end

---@param shown lspagent.Hover
local function draw(shown)
  shown.due = false
  if api.nvim_win_is_valid(shown.win) then
    windows.set_lines(shown.buf, 0, -1, text.lines(shown.text ~= "" and vim.trim(shown.text) or shown.note))
    api.nvim_win_set_height(shown.win, math.min(api.nvim_win_text_height(shown.win, {}).all, shown.room))
  end
end

---@param event lspagent.Event
function M.on_event(event)
  if hover and event.type == "prompt" and event.id == hover.id then
    hover.conversation = event.conversation
  end
  if not hover or event.conversation ~= (hover.conversation or event.conversation) then
    return
  end
  local listening = hover.speaker ~= nil and not event.parent and (event.aside or false) == hover.speaker
  if event.type == "prompt" and event.id == hover.id and not event.queued then
    hover.speaker = event.aside and event.id or false
  elseif event.type == "turnEnd" and vim.list_contains(event.prompts, hover.id) then
    hover.speaker, hover.note = nil, "(No answer.)"
    hover.text = event.outcome ~= "cancelled" and event.text ~= "" and event.text or hover.text
  elseif listening and event.type == "closed" then
    hover.speaker, hover.note = nil, "(No answer.)"
  elseif listening and event.type == "text" then
    hover.text = hover.text .. event.text
  elseif listening and (event.type == "toolCall" or event.type == "question") then
    local waiting = event.type == "question" and " (waiting: `:Agent question`)" or "…"
    hover.text, hover.note = "", text.one_line(event.title) .. waiting
  elseif listening and event.type == "notice" and event.topic == "retry" then
    hover.text, hover.note = "", event.text
  else
    return
  end
  if not hover.due then
    local shown = hover
    shown.due = true
    vim.defer_fn(function()
      draw(shown)
    end, BATCH_MS)
  end
end

---@param selection lspagent.Selection
---@param question string
function M.ask(selection, question)
  if hover and question == "" and api.nvim_win_is_valid(hover.win) then
    return api.nvim_set_current_win(hover.win)
  end
  M.close()
  local id = require("lsp-agent.send").for_hover(selection, question)
  if not id then
    return
  end
  local buf = windows.scratch(nil, { "Thinking…" })
  local above = vim.fn.win_screenpos(0)[1] + vim.fn.winline() - 2
  local below = vim.o.lines - vim.o.cmdheight - above - 2
  local downward = below >= math.min(above, MAX_HEIGHT / 2)
  local win = api.nvim_open_win(buf, false, {
    relative = "cursor",
    anchor = downward and "NW" or "SW",
    row = downward and 1 or 0,
    col = 0,
    width = math.max(math.min(MAX_WIDTH, vim.o.columns - 4), 1),
    height = 1,
    style = "minimal",
    border = vim.o.winborder == "" and "rounded" or nil,
    title = " " .. text.one_line(question ~= "" and question or "Explain", 60) .. " ",
  })
  local room = math.max(math.min((downward and below or above) - 2, MAX_HEIGHT), 1)
  hover = { id = id, win = win, buf = buf, room = room, text = "", note = "Thinking…" }
  windows.reserve(win)
  vim.bo[buf].bufhidden = "wipe"
  windows.set_options(win, { wrap = true, linebreak = true, conceallevel = 2, foldenable = false })
  pcall(vim.treesitter.start, buf, "markdown") -- Some builds of Neovim lack the parser.
  require("lsp-agent.keys").map(buf, "n", { close = M.close })
  vim.keymap.set("n", "<Esc>", M.close, { buffer = buf })

  local source, cursor = api.nvim_get_current_win(), api.nvim_win_get_cursor(0)
  api.nvim_create_autocmd({ "CursorMoved", "InsertEnter", "BufEnter" }, {
    group = api.nvim_create_augroup("lsp-agent.hover", {}),
    callback = vim.schedule_wrap(function()
      local current = api.nvim_get_current_win()
      local stayed = current == source and vim.deep_equal(api.nvim_win_get_cursor(0), cursor)
      if hover and hover.win == win and current ~= win and not (stayed and vim.fn.mode() ~= "i") then
        M.close()
      end
    end),
  })
end

return M
