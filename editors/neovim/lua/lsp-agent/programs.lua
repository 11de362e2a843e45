-- Finds a program on PATH. Unlike exepath(), never in the working folder, which may be an untrusted clone.

local M = {}

---@param path string
---@return boolean
local function is_absolute(path)
  if vim.fn.has("win32") == 1 then
    return path:match("^%a:[/\\]") ~= nil or path:match("^[/\\][/\\]") ~= nil
  end
  return vim.startswith(path, "/")
end

---@param name string A bare name, or a path.
---@return string? path An absolute one.
function M.find(name)
  if name:find("[/\\]") then
    return vim.fn.executable(name) == 1 and vim.fs.abspath(vim.fn.exepath(name)) or nil
  end
  for folder in vim.gsplit(vim.env.PATH or "", vim.fn.has("win32") == 1 and ";" or ":", { plain = true }) do
    folder = folder:match('^"(.*)"$') or folder
    local found = name ~= "" and is_absolute(folder) and M.find(vim.fs.joinpath(folder, name))
    if found then
      return found
    end
  end
end

return M
