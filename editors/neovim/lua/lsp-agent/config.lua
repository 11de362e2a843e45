-- The user's options, from `vim.g.lsp_agent` and `setup()`.

local M = {}

---@class lspagent.Options
---@field cmd? string[] The server's whole command line.
---@field autostart? boolean Start with the first file, rather than the first `:Agent`.
---@field answer_delay? integer Milliseconds for which a question must be in view before a key answers it.
---@field follow? boolean Show each file that the agent reads or edits.
---@field root_markers? string[] What marks the top of a project.
---@field settings? table<string, any> The keys of a settings file.
---@field chat? lspagent.ChatOptions
---@field keys? table<string, string|string[]|false> Buffer-local keys.

---@class lspagent.ChatOptions
---@field layout? "auto"|lspagent.Layout
---@field side? "left"|"right"
---@field width? number Of the side layout: a share of the screen, or columns.
---@field height? number Of the bottom layout: a share of the screen, or rows.
---@field auto_open? boolean

M.LAYOUTS = { "auto", "side", "bottom", "float", "tab" }

local DEFAULTS = {
  autostart = true,
  answer_delay = 500,
  follow = false,
  root_markers = { ".git", ".jj", ".hg" },
  settings = {},
  chat = { layout = "auto", side = "right", width = 0.4, height = 0.4, auto_open = true },
  keys = {
    allow = "<LocalLeader>a",
    allow_all = "<LocalLeader>y",
    always = "<LocalLeader>A",
    edit_rule = "<LocalLeader>E",
    deny = "<LocalLeader>d",
    amend = "<LocalLeader>e",
    question = "]?",
    diff = "<LocalLeader>v",
    typing = "<C-g>",
    next = "]h",
    prev = "[h",
    keep = "<LocalLeader>k",
    revert = "<LocalLeader>r",
    keep_file = "<LocalLeader>K",
    revert_file = "<LocalLeader>R",
    keep_all = "gK",
    revert_all = "gR",
    send = { "<CR>", "<C-s>" },
    newline = { "<C-j>", "<S-CR>" },
    older = "<Up>",
    newer = "<Down>",
    mode = "<S-Tab>",
    cancel = "<C-c>",
    save_check = "<LocalLeader>c",
    switch = "<LocalLeader>s",
    withdraw = "dd",
    close = "q",
  },
}

local given = {} ---@type lspagent.Options

---@param options lspagent.Options
function M.set(options)
  vim.validate("options", options, "table")
  given = options
  for _, problem in ipairs(M.problems()) do
    require("lsp-agent.notify").warn(problem)
  end
end

---@return table
function M.get()
  local options = vim.tbl_deep_extend("force", vim.g.lsp_agent or {}, given)
  local chat = options.chat
  local implied = type(chat) == "table" and (chat.side or chat.width) and { chat = { layout = "side" } }
  return vim.tbl_deep_extend("force", DEFAULTS, implied or {}, options)
end

---@return string[]
function M.problems()
  local problems = {}
  local function check(options, defaults, prefix)
    for name, value in pairs(options) do
      if defaults[name] == nil then
        table.insert(problems, ("There is no option %s%s. See :help lsp-agent-options."):format(prefix, name))
      elseif prefix ~= "keys." and type(value) ~= type(defaults[name]) then
        table.insert(problems, ("The option %s%s must be a %s."):format(prefix, name, type(defaults[name])))
      elseif prefix .. name == "chat.layout" and not vim.list_contains(M.LAYOUTS, value) then
        table.insert(
          problems,
          ("The option chat.layout must be one of %s."):format(table.concat(M.LAYOUTS, ", "))
        )
      elseif name == "chat" or name == "keys" then
        check(value, defaults[name], name .. ".")
      end
    end
  end
  check(M.get(), vim.tbl_extend("force", DEFAULTS, { cmd = {} }), "")
  return problems
end

return M
