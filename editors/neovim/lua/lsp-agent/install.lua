-- Finds the server, or installs it from the repository that this plugin came in.

local notify = require("lsp-agent.notify")
local programs = require("lsp-agent.programs")

local M = {}

local installing = false

local function environment()
  return vim.fs.joinpath(vim.fn.stdpath("data") --[[@as string]], "lsp-agent", "venv")
end

---@param name string
local function in_environment(name)
  local windows = vim.fn.has("win32") == 1
  return vim.fs.joinpath(environment(), windows and "Scripts" or "bin", name .. (windows and ".exe" or ""))
end

---@return string[]? command
---@return string source Where it was found, or why it was not.
function M.find()
  local configured = require("lsp-agent.config").get().cmd
  if configured then
    local program = type(configured) == "table" and programs.find(configured[1] or "")
    if not program then
      return nil, ("Cannot run the option cmd: %s"):format(vim.inspect(configured))
    end
    return vim.list_extend({ program }, configured, 2), "the option cmd"
  end
  local on_path = programs.find("lsp-agent")
  if on_path then
    return { on_path, "serve" }, "PATH"
  elseif vim.fn.executable(in_environment("lsp-agent")) == 1 then
    return { in_environment("lsp-agent"), "serve" }, ":Agent install"
  end
  return nil, "The server is missing. Run :Agent install"
end

---@return string?
local function repository()
  local here = debug.getinfo(1, "S").source:sub(2)
  local root = vim.fs.normalize(vim.fs.joinpath(vim.uv.fs_realpath(here) or here, "../../../../.."))
  return vim.uv.fs_stat(vim.fs.joinpath(root, "lsp_agent")) and root or nil
end

---@async
---@param command string[]
---@return string? problem
local function run(command)
  local thread = coroutine.running()
  -- Away from the user's project, whose files could pose as Python modules.
  local options = { text = true, cwd = vim.fs.dirname(environment()) }
  vim.system(command, options, function(result)
    vim.schedule(function()
      assert(coroutine.resume(thread, result))
    end)
  end)
  local result = coroutine.yield()
  if result.code ~= 0 or result.signal ~= 0 then
    local output = vim.trim(result.stdout .. result.stderr):sub(-1200)
    return ("`%s` failed:\n%s"):format(table.concat(command, " "), output)
  end
end

---@async
---@param source string
---@return string? problem
local function install_from(source)
  local python, uv = in_environment("python"), programs.find("uv")
  if uv then
    return run({ uv, "venv", "--allow-existing", "--python", ">=3.11", environment() })
      or run({ uv, "pip", "install", "--python", python, "--reinstall-package", "lsp-agent", source })
  end
  for _, name in ipairs({ "python3", "python", "python3.14", "python3.13", "python3.12", "python3.11" }) do
    local found = programs.find(name)
    if found and not run({ found, "-c", "import sys; sys.exit(sys.version_info < (3, 11))" }) then
      return run({ found, "-m", "venv", environment() })
        or run({ python, "-m", "pip", "install", "-q", source })
    end
  end
  return "It needs Python 3.11 or newer, or uv, on PATH."
end

---Install or update the server in Neovim's data folder, in the background.
function M.install()
  local source = repository()
  if not source then
    return notify.warn("This copy of the plugin has no server beside it. Install the whole repository.")
  elseif installing then
    return notify.quiet("The server is still being installed.")
  end
  vim.fn.mkdir(vim.fs.dirname(environment()), "p")
  installing = true
  notify.quiet("Installing the server. This takes a minute or so.")
  coroutine.wrap(function()
    local problem = install_from(source)
    installing = false
    if problem then
      return notify.warn("Could not install the server. " .. problem)
    end
    local _, found_by = M.find()
    if found_by == ":Agent install" then
      notify.quiet("The server is installed.")
      require("lsp-agent.client").restart()
    else
      notify.quiet(("Installed, but the server from %s comes first."):format(found_by), vim.log.levels.WARN)
    end
  end)()
end

return M
