-- What the diff view shows of each file: the changes under review, or the edits that wait for an answer.

local differences = require("lsp-agent.differences")
local text = require("lsp-agent.text")

local M = {}

local CONTEXT = 3

---@class lspagent.DiffPart : lspagent.Difference Lines that differ, or that are the same on both sides.
---@field same? boolean
---@field note? string Stands alone, in place of lines.
---@field change? lspagent.Change

---@class lspagent.DiffFile
---@field path string
---@field remark string
---@field parts lspagent.DiffPart[]
---@field old? string[] The whole text of each side, if it is known.
---@field new? string[]
---@field change? lspagent.Change

---@param note string
---@param change? lspagent.Change
---@return lspagent.DiffPart
local function noted(note, change)
  return { old = 0, new = 0, removed = {}, added = {}, note = note, change = change }
end

---@param changed lspagent.DiffPart[] In order.
---@param lines string[] The new text.
---@return lspagent.DiffPart[] # With a few unchanged lines around each.
local function with_context(changed, lines)
  local parts, done, shift = {}, 0, 0
  local function same(last)
    local some = vim.list_slice(lines, done + 1, last)
    if some[1] then
      table.insert(parts, { old = done + shift, new = done, removed = some, added = some, same = true })
    end
    done = math.max(done, last)
  end
  for index, part in ipairs(changed) do
    if part.new - CONTEXT > done then
      parts[#parts + 1] = index > 1 and noted("⋯") or nil
      done = part.new - CONTEXT
    end
    same(part.new)
    table.insert(parts, part)
    done, shift = part.new + #part.added, part.old + #part.removed - part.new - #part.added
    same(math.min(done + CONTEXT, changed[index + 1] and changed[index + 1].new or #lines))
  end
  return parts
end

---@param path string
---@return string[]
local function present_lines(path)
  local buf = require("lsp-agent.buffers").find(path)
  if buf then
    return vim.api.nvim_buf_get_lines(buf, 0, -1, false)
  end
  local stat = vim.uv.fs_stat(path)
  local file = stat and stat.type == "file" and io.open(path, "rb")
  if not file then
    return {}
  end
  local whole = file:read("*a")
  file:close()
  return whole:find("%z") and {} or text.lines(whole)
end

---@param conversation string
---@param file lspagent.ReviewEntry
---@param label? string
---@return lspagent.DiffFile
local function under_review(conversation, file, label)
  local path, whole = vim.uri_to_fname(file.uri), { conversation = conversation, uri = file.uri }
  local new = file.status == "deleted" and {} or present_lines(path)
  local remark = file.from and "moved from " .. text.short_path(vim.uri_to_fname(file.from))
    or file.status ~= "changed" and file.status
    or ""
  local shown = { path = path, remark = vim.trim(remark .. " " .. (label or "")), new = new, change = whole }
  if file.status == "created" then
    shown.parts = {
      new[1] and { old = 0, new = 0, removed = {}, added = new, change = whole } or noted("No text", whole),
    }
    return shown
  end
  local acts, changed, undoings, shift = {}, {}, {}, 0
  for _, hunk in ipairs(file.hunks) do
    local change = { conversation = conversation, uri = file.uri, hunk = hunk.id }
    if #hunk.added + #hunk.removed == 0 then
      table.insert(acts, noted(remark ~= "" and remark or "A change that is not in its text", change))
    else
      local old = hunk.line + shift
      table.insert(
        changed,
        { old = old, new = hunk.line, removed = hunk.removed, added = hunk.added, change = change }
      )
      table.insert(undoings, { row = hunk.line, count = #hunk.added, lines = hunk.removed })
      shift = shift + #hunk.removed - #hunk.added
    end
  end
  shown.old, shown.parts =
    differences.replace(new, undoings), vim.list_extend(acts, with_context(changed, new))
  return shown
end

---@return lspagent.DiffFile[]
function M.of_review()
  return vim.tbl_map(function(each)
    return under_review(each.conversation, each.file, each.label)
  end, require("lsp-agent.review").files())
end

---@param edit lspagent.FileEdit
---@return lspagent.DiffPart[]
local function parse(edit)
  local parts, old, new = {}, 0, 0
  for _, line in ipairs(text.lines(edit.diff)) do
    local sign, last = line:sub(1, 1), parts[#parts]
    local old_start, new_start = line:match("^@@ %-(%d+)%S* %+(%d+)")
    if old_start then
      old, new = math.max(tonumber(old_start) - 1, 0), math.max(tonumber(new_start) - 1, 0)
      parts[#parts + 1] = last and noted("⋯") or nil
    elseif sign ~= "\\" then
      local same = sign ~= "+" and sign ~= "-"
      if not last or last.note or last.same ~= same then
        last = { old = old, new = new, removed = {}, added = {}, same = same }
        table.insert(parts, last)
      end
      if sign ~= "+" then
        old, last.removed[#last.removed + 1] = old + 1, line:sub(2)
      end
      if sign ~= "-" then
        new, last.added[#last.added + 1] = new + 1, line:sub(2)
      end
    end
  end
  parts[#parts + 1] = edit.omitted > 0 and noted(("… and %s"):format(text.count(edit.omitted, "more line")))
    or nil
  return parts
end

---@param question lspagent.QuestionEvent
---@return lspagent.DiffFile[] # Its own edit, and then the reply's later ones.
function M.of_question(question)
  local files = {}
  for _, file in ipairs(question.files) do
    local old, new = text.lines(file.before or ""), text.lines(file.after or "")
    local act = not file.before and "created" or not file.after and "deleted" or ""
    local parts = with_context(differences.lines(old, new) --[[@as lspagent.DiffPart[] ]], new)
    local remark = vim.trim(act .. "  " .. question.header)
    table.insert(files, { path = file.path, remark = remark, parts = parts, old = old, new = new })
  end
  for _, edit in ipairs(question.upcoming) do
    local remark = edit.status == "changed" and "next" or edit.status .. "  next"
    table.insert(files, { path = edit.path, remark = remark, parts = parse(edit) })
  end
  return files
end

return M
