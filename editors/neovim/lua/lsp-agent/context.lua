-- `:Agent context`: what fills the window, as a coloured grid and a list of items to open, pin or drop.

local Page = require("lsp-agent.page")
local client = require("lsp-agent.client")
local send = require("lsp-agent.send")
local text = require("lsp-agent.text")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local NAMESPACE = api.nvim_create_namespace("lsp-agent.context")
local COLUMNS, ROWS = 20, 10
local PLOT_WIDTH = 60
local BARS = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }
local MUTED = "LspAgentMuted"
local METER = { warn = "LspAgentWarn", high = "LspAgentHigh" }

local shown ---@type { buf: integer, page: lspagent.Page, of: lspagent.Address }?

---@param category string
local function group_of(category)
  return "LspAgentContext" .. category:gsub("^%l", string.upper)
end

---@param tokens integer
local function thousands(tokens)
  return (("%d"):format(tokens):reverse():gsub("(%d%d%d)", "%1,"):reverse():gsub("^,", ""))
end

---@param breakdown lspagent.Breakdown
---@return lspagent.Chunk[] cells Whatever is there at all has at least one.
local function cells_of(breakdown)
  local cells, total = {}, COLUMNS * ROWS
  for _, category in ipairs(breakdown.categories) do
    if category.name ~= "free" and category.tokens > 0 then
      for _ = 1, math.max(math.floor(category.tokens / breakdown.window * total + 0.5), 1) do
        table.insert(cells, { "■ ", group_of(category.name) })
      end
    end
  end
  for index = #cells + 1, total do
    cells[index] =
      { index > breakdown.compactsAt / breakdown.window * total and "· " or "□ ", group_of("free") }
  end
  return cells
end

---@param page lspagent.Page
---@param breakdown lspagent.Breakdown
local function add_grid(page, breakdown)
  local cells = cells_of(breakdown)
  for row = 1, math.max(ROWS, #breakdown.categories) do
    local chunks = vim.list_extend({ { " " } }, cells, (row - 1) * COLUMNS + 1, math.min(row, ROWS) * COLUMNS)
    local category = breakdown.categories[row]
    if category then
      local share = category.tokens / breakdown.window * 100
      local figures = ("%-16s %8s %5.1f%%"):format(category.label, thousands(category.tokens), share)
      table.insert(chunks, { category.name == "free" and " □ " or " ■ ", group_of(category.name) })
      table.insert(chunks, { figures, category.tokens == 0 and MUTED or nil })
    end
    page:add(chunks)
  end
end

---@param page lspagent.Page
---@param breakdown lspagent.Breakdown
local function add_plot(page, breakdown)
  local chunks, history = { { " " } }, breakdown.history
  local width = math.min(#history, PLOT_WIDTH)
  for column = 1, width do
    local tokens, compacted = 0, false
    for index = math.floor((column - 1) * #history / width) + 1, math.floor(column * #history / width) do
      tokens, compacted = math.max(tokens, history[index].tokens), compacted or history[index].compacted
    end
    local bar = BARS[math.min(math.floor(tokens / breakdown.window * #BARS) + 1, #BARS)]
    table.insert(chunks, { bar, group_of(compacted and "summary" or "tools") })
  end
  page:add(chunks)
end

---@param breakdown lspagent.Breakdown
---@return lspagent.Page
local function page_of(breakdown)
  local page = Page.new()
  local function heading(title)
    page:add({})
    page:add({ { " " .. title, "Title" } })
  end
  local facts = { "", "compacts at " .. thousands(breakdown.compactsAt) }
  if breakdown.cacheHitRate then
    table.insert(facts, ("%.0f%% cached"):format(breakdown.cacheHitRate * 100))
  end
  if breakdown.costUsd then
    table.insert(facts, ("$%.2f"):format(breakdown.costUsd))
  end
  local used = (" %s of %s tokens (%d%%)"):format(
    thousands(breakdown.used),
    thousands(breakdown.window),
    breakdown.percent
  )
  page:add({ { used, METER[breakdown.level] or "Title" }, { table.concat(facts, " · "), MUTED } })
  page:add({})
  add_grid(page, breakdown)
  if #breakdown.history > 1 then
    heading("Over time")
    add_plot(page, breakdown)
  end
  for index, offer in ipairs(breakdown.advice) do
    if index == 1 then
      heading("Advice")
    end
    page:add(
      { { " → " .. offer.title, "LspAgentKey" }, { "  " .. offer.detail, MUTED } },
      { target = { offer = offer } }
    )
  end
  for index, file in ipairs(breakdown.instructions) do
    if index == 1 then
      heading("Instructions")
    end
    local line = (" %8s  %s"):format(thousands(file.tokens), text.short_path(file.path))
    page:add({ { line }, { "  " .. file.reason, MUTED } }, { target = { path = file.path } })
  end
  for index, item in ipairs(breakdown.items) do
    if index == 1 then
      heading("Largest items")
    end
    page:add({
      { (" %8s  "):format(thousands(item.tokens)) },
      { "■ ", group_of(item.category) },
      { item.pinned and "pinned " or "", "LspAgentKey" },
      { text.one_line(item.title, item.pinned and 59 or 66) },
      { "  #" .. item.id, MUTED },
    }, { target = { item = item } })
  end
  return page
end

---@param buf integer
---@param breakdown lspagent.Breakdown
local function draw(buf, breakdown)
  shown = { buf = buf, page = page_of(breakdown), of = require("lsp-agent.conversations").front() }
  api.nvim_buf_clear_namespace(buf, NAMESPACE, 0, -1)
  windows.set_lines(buf, 0, -1, shown.page.lines)
  shown.page:highlight(buf, NAMESPACE, 0)
end

function M.refresh()
  local buf = shown and shown.buf
  if buf and api.nvim_buf_is_loaded(buf) and client.get() then
    client.request("lspAgent/context", {}, function(breakdown)
      if api.nvim_buf_is_loaded(buf) then
        draw(buf, breakdown)
      end
    end)
  end
end

local function target()
  return shown and shown.page.targets[vim.fn.line(".")] or {}
end

local function open_target()
  local picked = target()
  if picked.path then
    windows.open_file(picked.path)
  elseif picked.offer then
    send.prompt(picked.offer.text, { to = assert(shown).of })
  elseif picked.item then
    client.request(
      "lspAgent/item",
      vim.tbl_extend("force", assert(shown).of, { id = picked.item.id }),
      function(item)
        local back = api.nvim_get_current_win()
        local win = windows.float(windows.scratch(nil, text.lines(item.text)), item.title)
        api.nvim_create_autocmd("WinClosed", {
          pattern = tostring(win),
          once = true,
          callback = function()
            if api.nvim_get_current_win() == win and api.nvim_win_is_valid(back) then
              api.nvim_set_current_win(back)
            end
          end,
        })
      end
    )
  end
end

---@param command string With `%d` for the item's id.
---@param if_pinned string? The command for a pinned item, if it differs.
local function on_item(command, if_pinned)
  return function()
    local item = target().item
    if item then
      send.prompt((item.pinned and if_pinned or command):format(item.id), { to = assert(shown).of })
    else
      require("lsp-agent.notify").quiet("Move to one of the largest items first.")
    end
  end
end

function M.open()
  require("lsp-agent.buffers").sync_focus()
  client.request("lspAgent/context", {}, function(breakdown)
    local buf = windows.scratch()
    draw(buf, breakdown)
    local footer = { { " ", MUTED } }
    for _, key in ipairs({
      { "<CR>", "open", open_target },
      { "p", "pin/unpin", on_item("/pin #%d", "/unpin #%d") },
      { "d", "drop", on_item("/drop %d") },
    }) do
      vim.keymap.set("n", key[1], key[3], { buffer = buf, nowait = true, desc = "Agent: " .. key[2] })
      vim.list_extend(footer, { { key[1], "LspAgentKey" }, { (" %s  "):format(key[2]), MUTED } })
    end
    vim.list_extend(footer, require("lsp-agent.keys").hints({ { "close", "close " } }))
    local win = windows.float(buf, "Context", footer)
    windows.set_options(win, { cursorline = true, wrap = false })
    vim.bo[buf].filetype = "lsp-agent-context"
  end)
end

return M
