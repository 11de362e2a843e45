-- The keys of the chat and of its prompt buffer.

local keys = require("lsp-agent.keys")
local send = require("lsp-agent.send")

local api = vim.api

local M = {}

---@param buf integer
function M.for_both(buf)
  local state = require("lsp-agent.state")
  keys.map(buf, "n", {
    close = require("lsp-agent.chat.panel").close,
    switch = require("lsp-agent.conversations").pick,
  })
  keys.map(buf, { "n", "i" }, {
    mode = function()
      return vim.fn.pumvisible() == 1 and "<C-p>" or "<Cmd>Agent mode<CR>"
    end,
    cancel = function()
      return state.status and state.status.state ~= "idle" and "<Cmd>Agent cancel<CR>" or "<Esc>"
    end,
  }, true)
end

---Open the file that is named under the cursor, as `path` or `path:line`.
---@param cwd? string
local function open_named_file(cwd)
  local name = vim.fn.expand("<cfile>")
  local path = vim.fn.isabsolutepath(name) == 1 and vim.fs.normalize(name)
    or vim.fs.joinpath(cwd or ".", name)
  if name ~= "" and vim.fn.filereadable(path) == 1 then
    local line = vim.fn.expand("<cWORD>"):match(vim.pesc(name) .. "[:#]L?(%d+)")
    require("lsp-agent.windows").open_file(path, tonumber(line))
  end
end

---@param buf integer
---@param view lspagent.View
function M.for_chat(buf, view)
  M.for_both(buf)
  local function map(key, desc, action)
    vim.keymap.set("n", key, action, { buffer = buf, desc = "Agent: " .. desc })
  end
  ---@return lspagent.Target
  local function target()
    return select(2, view:at(vim.fn.line("."))) or {}
  end
  local function fold(unfolded)
    local block, part = view:at(vim.fn.line(".")), target().call
    if not block or not require("lsp-agent.chat.blocks").folds(block) then
      return false
    end
    -- Closing a part that is closed closes what holds it, as with Vim's folds.
    part = part and (unfolded == false and not part.unfolded and part.owner or part) or block
    view:fold({ part }, vim.F.if_nil(unfolded, not part.unfolded))
    api.nvim_win_set_cursor(0, { view:line_of(block, part), 0 })
    return true
  end
  local function open_file()
    local picked = target()
    local path = picked.path or picked.file
    if path and vim.uv.fs_stat(path) then
      require("lsp-agent.windows").open_file(path, picked.line)
    elseif path then
      require("lsp-agent.notify").quiet(require("lsp-agent.text").short_path(path) .. " does not exist.")
    else
      open_named_file(view.cwd)
    end
  end
  keys.map(buf, "n", {
    withdraw = function()
      local queued = target().queued
      if queued then
        require("lsp-agent.chat.queued").withdraw(queued)
      else
        require("lsp-agent.notify").quiet("Move to a queued message first.")
      end
    end,
  })
  map("<CR>", "pick, edit, unfold or open", function()
    local picked = target()
    if picked.offer then
      send.prompt(picked.offer.text, { to = { conversation = view.id } })
    elseif picked.queued then
      require("lsp-agent.chat.queued").edit(picked.queued)
    elseif picked.option then
      require("lsp-agent.options").pick(picked.question, picked.option)
    elseif picked.question then
      require("lsp-agent.questions").go_to(picked.question)
    elseif picked.rewind then
      require("lsp-agent.input").rewind(picked.rewind, { conversation = view.id })
    elseif picked.review then
      vim.cmd("Agent diff")
    elseif picked.path or not fold() then
      open_file()
    end
  end)
  map("gf", "open file", open_file)
  map("za", "toggle fold", fold)
  for key, unfolded in pairs({ zo = true, zc = false }) do
    map(key, unfolded and "unfold" or "fold", function()
      fold(unfolded)
    end)
  end
  for key, unfolded in pairs({ zR = true, zM = false }) do
    map(key, unfolded and "unfold all" or "fold all", function()
      view:fold(view.conversation.blocks, unfolded, true)
    end)
  end
  for key, forward in pairs({ ["]]"] = true, ["[["] = false }) do
    map(key, forward and "next prompt" or "previous prompt", function()
      local here = vim.fn.line(".")
      local lines = vim.iter(view:find(function(block)
        return block.kind == "prompt"
      end))
      local line = (forward and lines or lines:rev()):find(function(start)
        return start ~= here and start > here == forward
      end)
      api.nvim_win_set_cursor(0, { line or here, 0 })
    end)
  end
  for _, key in ipairs({ "i", "a", "o", "I", "A" }) do
    map(key, "write a prompt", require("lsp-agent.chat.panel").focus_prompt)
  end
end

return M
