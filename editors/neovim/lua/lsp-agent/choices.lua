-- Which key gives each answer to a question, and how those keys are shown.

local keys = require("lsp-agent.keys")

local M = {}

---The name of the key in the options, by a button's `choice`.
M.KEYS = { allow = "allow", all = "allow_all", always = "always", deny = "deny" }

---The keys differ while the user types: draw them again at the User autocommand LspAgentKeys.
---@param question lspagent.QuestionEvent
---@return [string, string][] # The name of each key and its label, for `keys.hints`. The server's buttons come first.
function M.of(question)
  local actions = vim.tbl_map(function(button)
    return { M.KEYS[button.choice], button.label }
  end, question.buttons)
  if require("lsp-agent.proposal").can_amend(question) then
    table.insert(actions, { "amend", "Amend" })
  end
  if question.upcoming[1] then
    table.insert(actions, { "diff", "See all" })
  end
  if question.rule then
    table.insert(actions, { "edit_rule", "Edit rule" })
  end
  return actions
end

---@param question lspagent.QuestionEvent
---@param width integer
---@return lspagent.Chunk[][] lines Every key of `of`, with no key parted from its label.
function M.lines(question, width)
  local lines, line, used = {}, {}, 0
  for _, action in ipairs(M.of(question)) do
    local needs = vim.api.nvim_strwidth((keys.label(action[1]) or "") .. action[2]) + 3
    if line[1] and used + needs > width + 2 then
      table.insert(lines, keys.hints(line))
      line, used = {}, 0
    end
    table.insert(line, action)
    used = used + needs
  end
  return vim.list_extend(lines, { keys.hints(line) })
end

---@param question lspagent.QuestionEvent
---@param width integer
---@return lspagent.Chunk[] # As many of the answers as fit on one line. Allow and deny are always there.
function M.fitting(question, width)
  local actions = vim.list_slice(M.of(question), 1, #question.buttons)
  for _, left_out in ipairs({ "", "always", "allow_all" }) do
    actions = vim.tbl_filter(function(action)
      return action[1] ~= left_out
    end, actions)
    local chunks, used = keys.hints(actions), 0
    for _, chunk in ipairs(chunks) do
      used = used + vim.api.nvim_strwidth(chunk[1])
    end
    if used <= width then
      return chunks
    end
  end
  return keys.hints({ { "allow", "Yes" }, { "deny", "No" } })
end

return M
