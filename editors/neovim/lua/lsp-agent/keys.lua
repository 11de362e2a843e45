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
-- These follow it only in Normal and Visual mode, in place of an ambiguous key.
local SPARE = { keep = "k", revert = "r", keep_file = "K", revert_file = "R" }

local ambiguous = {} ---@type table<string, true> By the key's name.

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

---A key that begins a longer map, as `\a` begins `\aa`, would act whenever the user paused in that map.
---@param names string[] The keys to look at.
function M.find_ambiguous(names)
  ambiguous = {}
  local options = names[1] and config.get().keys
  local maps = options and vim.list_extend(vim.api.nvim_get_keymap("n"), vim.api.nvim_buf_get_keymap(0, "n"))
  for _, name in ipairs(names) do
    for _, key in ipairs(M.of(name, options)) do
      local typed = vim.keycode(key)
      for _, map in ipairs(maps) do
        ambiguous[name] = #map.lhsraw > #typed and map.lhsraw:sub(1, #typed) == typed or ambiguous[name]
      end
    end
  end
end

---@param name string
---@param options? table
---@return string? key The one to use instead, if the usual one is ambiguous.
function M.substitute(name, options)
  local letter = ambiguous[name] and (WHILE_TYPING[name] or SPARE[name])
  local prefix = letter and M.of("typing", options)[1]
  return prefix and prefix .. letter or nil
end

---@return string # It changes when any label does.
function M.labelling()
  return M.is_typing() and "typing" or table.concat(vim.fn.sort(vim.tbl_keys(ambiguous)), " ")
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
  local key = M.is_typing() and M.while_typing(name) or M.substitute(name) or M.of(name)[1]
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
