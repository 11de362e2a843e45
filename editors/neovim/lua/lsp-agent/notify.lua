-- Messages to the user.

local M = {}

---One line that fits the screen, since more would stop the user with "Press ENTER".
---@param message string
---@param level? integer
---@param hint? string Follows the message, and is never cut.
function M.quiet(message, level, hint)
  if vim.fn.getcmdtype() ~= "" then
    vim.api.nvim_create_autocmd("CmdlineLeave", {
      once = true,
      callback = vim.schedule_wrap(function()
        M.quiet(message, level, hint)
      end),
    })
    return
  end
  hint = hint and " " .. hint or ""
  local room = math.max(vim.v.echospace - vim.api.nvim_strwidth(hint), 20)
  local line = require("lsp-agent.text").one_line("Agent: " .. message, room) .. hint
  vim.cmd.redraw() -- Or it would count as a second line of the message before it.
  vim.notify(line, level or vim.log.levels.INFO, { title = "lsp-agent" })
end

---The whole message, in answer to something that the user just did.
---@param message string
function M.warn(message)
  vim.notify("Agent: " .. message, vim.log.levels.WARN, { title = "lsp-agent" })
end

return M
