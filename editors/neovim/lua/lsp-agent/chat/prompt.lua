-- The buffer in which prompts are written, with its history, its completion and each conversation's draft.

local answering = require("lsp-agent.chat.answering")
local client = require("lsp-agent.client")
local conversations = require("lsp-agent.conversations")
local keys = require("lsp-agent.keys")
local panel = require("lsp-agent.chat.panel")
local send = require("lsp-agent.send")
local state = require("lsp-agent.state")

local api = vim.api

local M = {}

local buf ---@type integer?
local unloaded = "" -- What the buffer held when it was deleted, or cleared by `:edit`.
local history = {} ---@type string[]
local drafts = {} ---@type table<string, string> Of the conversations that are not in front.
local browsing ---@type { entries: string[], index: integer }? The last entry is the draft.

local function content()
  return table.concat(api.nvim_buf_get_lines(assert(buf), 0, -1, false), "\n")
end

---@param text string
local function set_content(text)
  local lines = vim.split(text, "\n", { plain = true })
  api.nvim_buf_set_lines(assert(buf), 0, -1, false, lines)
  api.nvim_win_set_cursor(0, { #lines, #lines[#lines] })
  panel.fit_prompt()
end

---@param text string
function M.remember(text)
  history = vim.tbl_filter(function(earlier)
    return earlier ~= text
  end, history)
  table.insert(history, text)
end

---@return string
function M.text()
  return buf and api.nvim_buf_is_loaded(buf) and content() or unloaded
end

---@param text string
local function show_draft(text)
  browsing = nil
  if text == M.text() then
    return
  end
  local prompt, lines = M.buffer(), vim.split(text, "\n", { plain = true })
  local levels = vim.bo[prompt].undolevels
  vim.bo[prompt].undolevels = -1 -- Or `u` would bring back another conversation's draft.
  api.nvim_buf_set_lines(prompt, 0, -1, false, lines)
  vim.bo[prompt].undolevels = levels
  for _, win in ipairs(vim.fn.win_findbuf(prompt)) do
    api.nvim_win_set_cursor(win, { #lines, #lines[#lines] })
  end
  panel.fit_prompt()
end

---Call it before `state.front` changes.
---@param to string
---@param takes_over? boolean The draft stays as it is, unless that conversation has one.
function M.switch(to, takes_over)
  if not takes_over or (drafts[to] or "") ~= "" then
    drafts[state.front] = M.text()
    show_draft(drafts[to] or "")
  end
  drafts[to] = nil
end

---A draft that finds no place goes into the history.
---@param from string A conversation that has ended, and is not in front.
---@param to? string The one that takes its place.
function M.hand_over(from, to)
  local draft = drafts[from] or ""
  drafts[from] = nil
  if to and to ~= state.front then
    drafts[to] = draft
  elseif draft ~= "" then
    M.remember(draft)
  end
end

---Put a prompt that was rewound above what is typed.
---@param conversation string
---@param text string
function M.take_back(conversation, text)
  local typed = conversation == state.front and M.text() or drafts[conversation] or ""
  if vim.startswith(typed .. "\n", text .. "\n") then
    return
  elseif conversation ~= state.front then
    drafts[conversation] = typed == "" and text or text .. "\n\n" .. typed
    return
  elseif typed == "" then
    show_draft(text)
  else -- The cursor stays in what is typed.
    api.nvim_buf_set_lines(M.buffer(), 0, 0, false, vim.split(text .. "\n", "\n", { plain = true }))
    panel.fit_prompt()
  end
  answering.restart(text)
end

local function submit()
  local text = vim.trim(content())
  local question = answering.question(text)
  if question and require("lsp-agent.proposal").amended(question) then
    -- A typed answer could not carry the amendment, and a "yes" would allow the original.
    local hint = ("(%s allows, %s denies)"):format(keys.label("allow"), keys.label("deny"))
    return require("lsp-agent.notify").quiet(
      "Use a key, to send your amendment too.",
      vim.log.levels.WARN,
      hint
    )
  end
  local input = { to = conversations.front(), interactive = true, answers = question and question.id }
  if text ~= "" and require("lsp-agent.input").submit(text, input) then
    answering.restart("")
    M.remember(text)
    browsing = nil
    if api.nvim_get_current_buf() == buf then
      set_content("")
    else
      api.nvim_buf_set_lines(assert(buf), 0, -1, false, {})
    end
    panel.follow()
  end
end

---@return string[] entries The prompts of a resumed conversation, then those sent since Neovim began.
local function past_prompts()
  local entries = {}
  for _, block in ipairs(panel.current().conversation.blocks) do
    if
      block.kind == "prompt"
      and not send.origin(block.event.id)
      and not vim.list_contains(history, block.event.text)
    then
      table.insert(entries, block.event.text)
    end
  end
  return vim.list_extend(entries, history)
end

---@param step integer
local function browse(step)
  if not browsing then
    local entries = vim.list_extend(past_prompts(), { "" })
    browsing = { entries = entries, index = #entries }
  end
  browsing.entries[browsing.index] = content()
  browsing.index = math.max(math.min(browsing.index + step, #browsing.entries), 1)
  set_content(browsing.entries[browsing.index])
end

---@return string
local function before_cursor()
  local row, column = unpack(api.nvim_win_get_cursor(0))
  return table.concat(api.nvim_buf_get_text(0, 0, 0, row - 1, column, {}), "\n")
end

local function complete()
  local text = before_cursor()
  local word = text:sub(-500):match("%S*$")
  local recalled = browsing and browsing.entries[browsing.index] == content()
  local choosing = vim.fn.complete_info({ "selected" }).selected >= 0
  if recalled or choosing or not client.get() or not (word:match("^[@#]") or text:match("^/%S* ?%S*$")) then
    return
  end
  client.request(
    "lspAgent/complete",
    vim.tbl_extend("force", conversations.front(), { text = text }),
    function(result)
      if api.nvim_get_current_buf() ~= buf or vim.fn.mode() ~= "i" or before_cursor() ~= text then
        return
      end
      local items = vim.tbl_map(function(item)
        -- `equal`: the server has done the matching, and not only by prefix.
        return {
          word = item.text,
          menu = require("lsp-agent.text").one_line(item.detail or "", 50),
          equal = 1,
        }
      end, result.items)
      if #items == 1 and items[1].word == result.word then
        items = {}
      end
      if #items > 0 or vim.fn.pumvisible() == 1 then
        vim.fn.complete(vim.fn.col(".") - #result.word, items)
      end
    end
  )
end

---@param action function Runs outside the expression map, in which the text may not change.
---@return string
local function run_next(action)
  M.next_action = action
  return "<Cmd>lua require('lsp-agent.chat.prompt').next_action()<CR>"
end

---@param step integer
---@param arrow string
local function history_key(step, arrow)
  return function()
    if vim.fn.pumvisible() == 1 or vim.fn.line(".") ~= (step < 0 and 1 or vim.fn.line("$")) then
      return arrow
    end
    return run_next(function()
      browse(step)
    end)
  end
end

---@param prompt integer
local function map_keys(prompt)
  require("lsp-agent.chat.keys").for_both(prompt)
  keys.map(prompt, { "n", "i" }, {
    send = function()
      if vim.fn.complete_info({ "selected" }).selected >= 0 then
        return "<C-y>"
      end
      return (vim.fn.pumvisible() == 1 and "<C-e>" or "") .. run_next(submit)
    end,
    older = history_key(-1, "<Up>"),
    newer = history_key(1, "<Down>"),
  }, true)
  keys.map(prompt, "i", {
    newline = function()
      return "<C-j>"
    end,
  }, true)
  vim.keymap.set("i", "<Tab>", function()
    return vim.fn.pumvisible() == 1 and "<C-n>" or "<Tab>"
  end, { buffer = prompt, expr = true, desc = "Agent: next completion" })
end

---@return integer
function M.buffer()
  if buf and api.nvim_buf_is_loaded(buf) then
    return buf
  elseif buf and api.nvim_buf_is_valid(buf) then
    api.nvim_buf_delete(buf, { force = true })
  end
  buf = require("lsp-agent.windows").scratch("prompt", vim.split(unloaded, "\n", { plain = true }))
  api.nvim_create_autocmd("BufUnload", {
    buffer = buf,
    callback = function()
      unloaded = M.text()
    end,
  })
  api.nvim_create_autocmd("BufReadCmd", {
    buffer = buf,
    callback = function(event)
      api.nvim_buf_set_lines(event.buf, 0, -1, false, vim.split(unloaded, "\n", { plain = true }))
    end,
  })
  vim.bo[buf].completeopt = "menuone,noselect"
  vim.bo[buf].textwidth = 0
  vim.b[buf].completion = false -- blink.cmp would draw a second menu.
  map_keys(buf)
  api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, { buffer = buf, callback = complete })
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = buf,
    callback = function()
      panel.fit_prompt()
      if state.status and state.status.pending[1] then
        panel.refresh() -- Its title bar says whether the text answers.
      end
    end,
  })
  api.nvim_create_autocmd("DiagnosticChanged", {
    group = api.nvim_create_augroup("lsp-agent.prompt", {}),
    callback = function(event)
      -- Neovim would hide a file's diagnostics until Insert mode ends in that file.
      if api.nvim_get_current_buf() == buf and keys.is_typing() and api.nvim_buf_is_loaded(event.buf) then
        vim.diagnostic.show(nil, event.buf, nil, { update_in_insert = true })
      end
    end,
  })
  vim.bo[buf].filetype = "lsp-agent-prompt"
  return buf
end

return M
