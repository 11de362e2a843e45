-- Lends keys to the current buffer while they are of use, and gives the user's own maps back afterwards.

local config = require("lsp-agent.config")
local keys = require("lsp-agent.keys")

local api = vim.api

local M = {}

local LINGER_MS = 2000 -- A key is held for this long after its use has gone, for a press that comes late.

---@class lspagent.KeyOffer
---@field actions table<string, fun()> By the key's name in the options.
---@field is_wanted fun(): boolean In the current buffer.
---@field moves boolean Its keys only move the cursor, so they go back at once.
---@field was_wanted? boolean
---@field held_until? integer

---@class lspagent.Loan
---@field mode string
---@field key string
---@field name string
---@field callback function
---@field theirs? table The buffer's own map, as maparg() gives it.

local offers = {} ---@type lspagent.KeyOffer[]
local borrower ---@type integer? The buffer that has `loans`.
local loans = {} ---@type table<string, lspagent.Loan> By mode and key.
local reserved = false
local labelled = "" -- How keys were last labelled.

---@param actions table<string, fun()>
---@param is_wanted fun(): boolean
---@param options? { moves: boolean }
function M.offer(actions, is_wanted, options)
  table.insert(
    offers,
    { actions = actions, is_wanted = is_wanted, moves = options and options.moves or false }
  )
end

---@param name string
---@return string
local function describe(name)
  return "Agent: " .. name:gsub("_", " ")
end

---@param offer lspagent.KeyOffer
---@return boolean
local function is_held(offer)
  local is_wanted = offer.is_wanted()
  if offer.was_wanted and not is_wanted and not offer.moves then
    offer.held_until = vim.uv.now() + LINGER_MS
    vim.defer_fn(M.sync, LINGER_MS + 10)
  end
  offer.was_wanted = is_wanted
  return is_wanted or vim.uv.now() < (offer.held_until or 0)
end

---@param key string
---@param substitute string
---@return fun()
local function point_to(key, substitute)
  return function()
    local spelled = vim.tbl_map(vim.fn.keytrans, { vim.keycode(key), vim.keycode(substitute) })
    local message = ("%s begins a map of yours, so use %s."):format(unpack(spelled))
    require("lsp-agent.notify").quiet(message, vim.log.levels.WARN)
  end
end

---@return table<string, lspagent.Loan>
local function wanted_loans()
  local wanted, actions = {}, {}
  local function want(modes, key, name, callback)
    for mode in modes:gmatch(".") do
      wanted[mode .. key] = { mode = mode, key = key, name = name, callback = callback }
    end
  end
  for _, offer in ipairs(offers) do
    actions = is_held(offer) and vim.tbl_extend("error", actions, offer.actions) or actions
  end
  keys.find_ambiguous(vim.tbl_keys(actions))
  local options = next(actions) and config.get().keys
  for name, action in pairs(actions) do
    local typing, substitute = keys.while_typing(name, options), keys.substitute(name, options)
    for _, key in ipairs(keys.of(name, options)) do
      want("nx", key, substitute and "ambiguous" or name, substitute and point_to(key, substitute) or action)
    end
    if substitute then
      want("nx", substitute, name, action)
    end
    if typing then
      want(vim.bo.buftype == "terminal" and "t" or "i", typing, name, action)
    end
  end
  return wanted
end

---@param loan lspagent.Loan
---@return table map Of the current buffer.
local function present(loan)
  return vim.fn.maparg(loan.key, loan.mode, false, true)
end

---@param loan lspagent.Loan
---@return boolean # False if another plugin has mapped the key since, or :bdelete has cleared it.
local function stands(loan)
  local map = present(loan)
  return map.buffer == 1 and map.desc == describe(loan.name)
end

---@param loan lspagent.Loan
local function give_back(loan)
  if stands(loan) then
    vim.keymap.del(loan.mode, loan.key, { buffer = true })
    if loan.theirs then
      vim.fn.mapset(loan.mode, false, loan.theirs)
    end
  end
end

---Plugins such as gitsigns map their keys at any time, so this runs whenever Neovim is about to wait for one.
function M.sync()
  if vim.fn.win_gettype() == "autocmd" then
    return
  end
  local buf = api.nvim_get_current_buf()
  if borrower ~= buf then
    if next(loans) and borrower and api.nvim_buf_is_valid(borrower) then
      api.nvim_buf_call(borrower, function()
        vim.tbl_map(give_back, loans)
      end)
    end
    borrower, loans = buf, {}
  end
  local wanted = wanted_loans()
  for id, loan in pairs(loans) do
    if not wanted[id] or wanted[id].name ~= loan.name or not stands(loan) then
      give_back(loan)
      loans[id] = nil
    end
  end
  for id, loan in pairs(wanted) do
    if not loans[id] then
      local map = present(loan)
      loans[id], loan.theirs = loan, map.buffer == 1 and map or nil
      vim.keymap.set(loan.mode, loan.key, loan.callback, { buffer = buf, desc = describe(loan.name) })
    end
  end
end

---@param mode string
---@param key string
---@return boolean # Whether no global map is this key, or begins it, or begins with it.
local function is_free(mode, key)
  local typed = vim.fn.keytrans(vim.keycode(key))
  return not vim.iter(api.nvim_get_keymap(mode)):any(function(map)
    local theirs = vim.fn.keytrans(map.lhsraw)
    return vim.startswith(theirs, typed) or vim.startswith(typed, theirs)
  end)
end

---Unmapped, `\a` is `a` and `\d` is `d`. So from the first turn on, such keys are ours unless the user maps them.
local function reserve()
  for _, offer in ipairs(offers) do
    keys.find_ambiguous(vim.tbl_keys(offer.actions))
    for name, action in pairs(offer.actions) do
      local own = vim.tbl_filter(keys.has_leader, keys.of(name))
      for _, key in ipairs(vim.list_extend(own, { keys.substitute(name) })) do
        for _, mode in ipairs({ "n", "x" }) do
          if is_free(mode, key) then
            vim.keymap.set(mode, key, action, { desc = describe(name) })
          end
        end
      end
    end
  end
end

function M.on_status()
  if not reserved and (next(loans) or require("lsp-agent.conversations").busy()[1]) then
    reserved = true
    reserve()
  end
  M.sync()
end

local function announce_labels()
  local labels = keys.labelling()
  if labels ~= labelled then
    labelled = labels
    api.nvim_exec_autocmds("User", { pattern = "LspAgentKeys", modeline = false })
  end
end

local group = api.nvim_create_augroup("lsp-agent.lending", {})
api.nvim_create_autocmd(
  { "SafeState", "BufEnter", "WinEnter", "TermEnter" },
  { group = group, callback = M.sync }
)
api.nvim_create_autocmd({ "SafeState", "TermEnter" }, { group = group, callback = announce_labels })

return M
