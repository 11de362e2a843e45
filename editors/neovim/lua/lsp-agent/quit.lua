-- Refuses the first quit that the user types while a turn is running. Scripts are never stopped.
-- ExitPre cannot do this: it is not told of a `!`, and has no way to cancel the exit.

local conversations = require("lsp-agent.conversations")

local api = vim.api

local M = {}

local REPEAT_SECONDS = 60
-- Whether each command quits every window, and what it does first.
local QUITS = {
  quit = {},
  wq = { write = "write" },
  xit = { write = "update" },
  exit = { write = "update" },
  qall = { all = true },
  quitall = { all = true },
  wqall = { all = true, write = "wall" },
  xall = { all = true, write = "wall" },
}

local warned_at = 0

---@return boolean # Whether closing the current window ends Neovim.
local function in_last_window()
  local current = api.nvim_get_current_win()
  local function counts(win)
    local is_aid = vim.wo[win].previewwindow or vim.bo[api.nvim_win_get_buf(win)].buftype == "help"
    return not (is_aid and win ~= current)
      and vim.fn.win_gettype(win) ~= "popup"
      and not require("lsp-agent.chat.panel").owns(win)
  end
  local wins = vim.tbl_filter(counts, api.nvim_list_wins())
  return #wins == 1 and wins[1] == current
end

---@param line string
---@return string[]? before The commands that it runs before it ends Neovim. Nil if it does not, or has a `!`.
local function before_exit(line)
  local before = {}
  while line ~= "" do
    local parsed, command = pcall(api.nvim_parse_cmd, line, {})
    if not parsed then
      return nil
    end
    local quit, rest = QUITS[command.cmd], command.nextcmd or ""
    if quit and (command.bang or not (quit.all or in_last_window())) then
      return nil
    elseif quit then
      if quit.write then
        local range = table.concat(command.range or {}, ",")
        table.insert(before, ("%s%s %s"):format(range, quit.write, table.concat(command.args, " ")))
      end
      return before
    end
    table.insert(before, rest == "" and line or (line:sub(1, -#rest - 1):gsub("|%s*$", "")))
    line = rest
  end
end

---@param line string A command line that the user typed.
---@return boolean refused If so, all that comes before the quit is still done.
local function refuse(line)
  local busy = conversations.busy()
  local before = #busy > 0 and os.time() - warned_at > REPEAT_SECONDS and before_exit(line)
  if not before then
    return false
  end
  warned_at = os.time()
  vim.schedule(function()
    local notify = require("lsp-agent.notify")
    local done, problem = pcall(function()
      for _, command in ipairs(before) do
        vim.cmd("silent " .. command)
      end
    end)
    local who = #busy == 1 and "A turn is" or #busy .. " turns are"
    notify.quiet(who .. " running.", vim.log.levels.WARN, "Quit again to stop.")
    if not done then
      notify.warn(tostring(problem):match("E%d+:.*") or tostring(problem))
    end
  end)
  return true
end

function M.watch()
  api.nvim_create_autocmd("CmdlineLeave", {
    group = api.nvim_create_augroup("lsp-agent.quit", {}),
    pattern = ":",
    callback = function()
      if not vim.v.event.abort and #api.nvim_list_uis() > 0 and refuse(vim.fn.getcmdline()) then
        vim.cmd("let v:event.abort = v:true")
      end
    end,
  })
  local after_z = false
  vim.on_key(function(key, typed)
    local is_z = key == "Z" and typed ~= "" and api.nvim_get_mode().mode == "n"
    local is_zz = is_z and after_z
    after_z = is_z and not is_zz
    if is_zz and refuse("xit") then
      api.nvim_feedkeys(vim.keycode("<Esc>"), "in", false) -- Ends the first Z.
      return ""
    end
  end, api.nvim_create_namespace("lsp-agent.quit"))
end

return M
