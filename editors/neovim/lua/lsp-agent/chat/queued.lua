-- Edits or withdraws a message that waits in a conversation's queue.

local client = require("lsp-agent.client")
local keys = require("lsp-agent.keys")
local windows = require("lsp-agent.windows")

local api = vim.api

local M = {}

local MIN_HEIGHT = 5

---@param message lspagent.PromptEvent
function M.withdraw(message)
  require("lsp-agent.chat.prompt").remember(message.text)
  client.execute("withdraw", { id = message.id, conversation = message.conversation })
end

---The float stays open until the server has taken the text, since the message may have joined meanwhile.
---@param message lspagent.PromptEvent
function M.edit(message)
  local back = api.nvim_get_current_win()
  local buf = windows.scratch(nil, vim.split(message.text, "\n", { plain = true }))
  local win = windows.float(buf, "Queued message", keys.hints({ { "send", "save" }, { "close", "cancel" } }))
  local function content()
    return vim.trim(table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), "\n"))
  end
  local function save()
    client.execute(
      "editQueued",
      { id = message.id, conversation = message.conversation, text = content() },
      function()
        if api.nvim_get_current_win() == win and api.nvim_win_is_valid(back) then
          vim.cmd.stopinsert()
          api.nvim_set_current_win(back)
        end
        windows.close(win)
      end
    )
  end
  vim.bo[buf].modifiable = true
  windows.set_options(win, { wrap = true, linebreak = true })
  local rows = math.max(api.nvim_win_text_height(win, {}).all, MIN_HEIGHT)
  api.nvim_win_set_height(
    win,
    math.max(math.min(rows, math.floor(vim.o.lines / 2)), api.nvim_win_get_height(win))
  )
  keys.map(buf, { "n", "i" }, { send = save })
  keys.map(buf, "i", {
    newline = function()
      return "<C-j>"
    end,
  }, true)
  api.nvim_create_autocmd("BufUnload", {
    buffer = buf,
    callback = function()
      if content() ~= message.text then
        require("lsp-agent.chat.prompt").remember(content())
      end
    end,
  })
  vim.bo[buf].filetype = "lsp-agent-queued"
end

return M
