-- What goes with a conversation's next prompt: selections, whole buffers, lists and images.

local buffers = require("lsp-agent.buffers")
local notify = require("lsp-agent.notify")
local state = require("lsp-agent.state")
local text = require("lsp-agent.text")

local api = vim.api

local M = {}

local MAX_BYTES = 5 * 1024 * 1024
local IMAGES =
  { png = "image/png", jpg = "image/jpeg", jpeg = "image/jpeg", gif = "image/gif", webp = "image/webp" }

local pending = {} ---@type table<string, lspagent.Attachment[]> By conversation.

---@param attachments lspagent.Attachment[]
local function add(attachments)
  pending[state.front] = vim.list_extend(M.pending(), attachments)
  local panel = require("lsp-agent.chat.panel")
  panel.refresh()
  if not panel.is_open() then
    notify.quiet(("Attached %s to the next prompt."):format(attachments[1].label))
  end
end

---@param label string
local function refuse(label)
  notify.warn(("%s is over 5 MiB. Attach a part of it, or mention it with @."):format(label))
end

---@param selection lspagent.Selection
---@return lspagent.Attachment?
function M.of_selection(selection)
  local buf = selection.buf
  local name = vim.bo[buf].buftype == "terminal" and "terminal" or text.short_path(api.nvim_buf_get_name(buf))
  local label = ("%s:%d-%d"):format(name == "" and "buffer" or name, selection.first, selection.last)
  if #selection.text > MAX_BYTES then
    return refuse(label)
  end
  return {
    label = label,
    text = selection.text,
    uri = buffers.is_file(buf) and vim.uri_from_bufnr(buf) or nil,
  }
end

---@param selection lspagent.Selection
function M.add_selection(selection)
  local attachment = M.of_selection(selection)
  if attachment then
    add({ attachment })
  end
end

---One attachment for each file, so that the server can leave out those that may not be read.
---@param label string
---@param items vim.quickfix.entry[]
function M.add_list(label, items)
  local order, by_buffer = {}, {}
  for _, item in ipairs(items) do
    local buf = item.bufnr or 0
    if not by_buffer[buf] then
      by_buffer[buf] = {}
      table.insert(order, buf)
    end
    local place = buf > 0 and ("%s:%d: "):format(text.short_path(api.nvim_buf_get_name(buf)), item.lnum) or ""
    table.insert(by_buffer[buf], place .. item.text)
  end
  if #order == 0 then
    return notify.warn(("There is nothing to attach in the %s."):format(label))
  end
  add(vim.tbl_map(function(buf)
    local uri = buf > 0 and vim.uri_from_bufnr(buf) or nil
    return { label = label, text = table.concat(by_buffer[buf], "\n"), uri = uri }
  end, order))
end

---@param path string
function M.add_image(path)
  path = vim.fs.abspath(vim.fs.normalize(path))
  local label, stat = text.short_path(path), vim.uv.fs_stat(path)
  local media_type = IMAGES[vim.fn.fnamemodify(path, ":e"):lower()]
  if not media_type then
    notify.warn(("%s is no PNG, JPEG, GIF or WebP image. Mention other files with @."):format(label))
  elseif not stat or stat.type ~= "file" or vim.fn.filereadable(path) == 0 then
    notify.warn(("Cannot read %s."):format(label))
  elseif stat.size > MAX_BYTES then
    refuse(label)
  else
    local file = assert(io.open(path, "rb"))
    add({ { label = label, image = vim.base64.encode(file:read("*a")), mediaType = media_type } })
    file:close()
  end
end

---@param conversation? string By default the one in front.
---@return lspagent.Attachment[]
function M.pending(conversation)
  return pending[conversation or state.front] or {}
end

---@param conversation? string By default the one in front.
function M.clear(conversation)
  pending[conversation or state.front] = nil
  require("lsp-agent.chat.panel").refresh()
end

---@param from string A conversation that has ended.
---@param to? string The one that takes its place.
function M.hand_over(from, to)
  if to then
    pending[to] = vim.list_extend(M.pending(to), M.pending(from))
  end
  pending[from] = nil
end

return M
