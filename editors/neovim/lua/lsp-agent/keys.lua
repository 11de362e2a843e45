-- The keys, by the names they have in the options.

local config = require("lsp-agent.config")

local M = {}

-- What follows the key `typing`, in Insert and Terminal mode. None means anything after Vim's own CTRL-G.
local WHILE_TYPING = {
  allow = "a",
  allow_all = "y",
  always = "A",
  edit_rule = "E",
  deny = "d",
  amend = "e",
  question = "?",
  diff = "v",
  save_check = "c",
}

---@param name string
---@param options? table The option `keys`, if the caller has it.
---@return string[]
function M.of(name, options)
  local keys = (options or config.get().keys)[name] or {}
  return type(keys) == "string" and { keys } or keys
end

---@param name string
---@param options? table
---@return string? key For Insert and Terminal mode, where the usual one is text.
function M.while_typing(name, options)
  local prefix = M.of("typing", options)[1]
  return prefix and WHILE_TYPING[name] and M.of(name, options)[1] and prefix .. WHILE_TYPING[name] or nil
end

---@param key string
---@return boolean # Such a key has no meaning of Vim's own.
function M.has_leader(key)
  return key:lower():match("^<l?o?c?a?l?leader>.") ~= nil
end

---@return boolean
function M.is_typing()
  return vim.api.nvim_get_mode().mode:match("^[iRt]") ~= nil
end

---@return boolean # There a key with a leader is taken as a key, in Insert mode too.
function M.in_empty_prompt()
  return vim.bo.filetype == "lsp-agent-prompt" and vim.fn.line("$") == 1 and vim.fn.getline(1) == ""
end

---@param buf integer
---@param modes string|string[]
---@param actions table<string, function>
---@param expr? boolean The actions return the keys to type.
function M.map(buf, modes, actions, expr)
  for name, action in pairs(actions) do
    for _, key in ipairs(M.of(name)) do
      local desc = "Agent: " .. name:gsub("_", " ")
      vim.keymap.set(modes, key, action, { buffer = buf, expr = expr, desc = desc })
    end
  end
end

---@param name string
---@return string? key As the user types it in the present mode, with the leader spelled out.
function M.label(name)
  local key = M.of(name)[1]
  if key and M.is_typing() and not (M.in_empty_prompt() and M.has_leader(key)) then
    key = M.while_typing(name) or key
  end
  return key and vim.fn.keytrans(vim.keycode(key))
end

---@param actions [string, string][] The name of each key, and what to call it.
---@return [string, string][] chunks Text and highlight group.
function M.hints(actions)
  local chunks = {}
  for _, action in ipairs(actions) do
    local key = M.label(action[1])
    if key then
      table.insert(chunks, { (#chunks > 0 and "  " or "") .. key, "LspAgentKey" })
      table.insert(chunks, { " " .. action[2], "LspAgentMuted" })
    end
  end
  return chunks
end

return M
