-- Buffer-local keys, by the names they have in the options.

local config = require("lsp-agent.config")

local M = {}

---@param name string
---@return string[]
local function keys_of(name)
  local keys = config.get().keys[name] or {}
  return type(keys) == "string" and { keys } or keys
end

---@param buf integer
---@param modes string|string[]
---@param actions table<string, function>
---@param expr? boolean The actions return the keys to type.
function M.map(buf, modes, actions, expr)
  for name, action in pairs(actions) do
    for _, key in ipairs(keys_of(name)) do
      local desc = "Agent: " .. name:gsub("_", " ")
      vim.keymap.set(modes, key, action, { buffer = buf, expr = expr, desc = desc })
    end
  end
end

---Map keys in one of the user's own buffers for a while.
---@param buf integer
---@param actions table<string, function>
---@return fun() give_back Restores the buffer's earlier maps.
function M.borrow(buf, actions)
  local earlier = {}
  vim.api.nvim_buf_call(buf, function()
    for name in pairs(actions) do
      for _, key in ipairs(keys_of(name)) do
        earlier[key] = vim.fn.maparg(key, "n", false, true)
      end
    end
  end)
  M.map(buf, "n", actions)
  return function()
    if not vim.api.nvim_buf_is_valid(buf) then
      return
    end
    vim.api.nvim_buf_call(buf, function()
      for key, map in pairs(earlier) do
        pcall(vim.keymap.del, "n", key, { buffer = buf }) -- :bdelete has cleared it already.
        if map.buffer == 1 then
          vim.fn.mapset(map)
        end
      end
    end)
  end
end

---@param name string
---@return string? key As the user types it, with the leader spelled out.
function M.label(name)
  local key = keys_of(name)[1]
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
