-- `:checkhealth lsp-agent`

local client = require("lsp-agent.client")

local health = vim.health

local M = {}

---@param command string[]
local function check_doctor(command)
  local serve = vim.fn.index(command, "serve")
  if serve < 1 then
    return health.info("Run `lsp-agent doctor` to check credentials and settings.")
  end
  local doctor = vim.list_extend(vim.list_slice(command, 1, serve), { "doctor", "--no-request" })
  local status = require("lsp-agent").status()
  -- It examines its working folder, where `python -m` would otherwise look for modules first.
  local options = { text = true, cwd = status and status.root, env = { PYTHONSAFEPATH = "1" } }
  local result = vim.system(doctor, options):wait(30000)
  if not result or result.signal ~= 0 then
    return health.warn("It did not finish in 30 seconds.")
  end
  for _, line in ipairs(require("lsp-agent.text").lines(result.stdout .. result.stderr)) do
    local passed, skipped = line:match("^ok%s+(.*)"), line:match("^skip%s+(.*)")
    if passed then
      health.ok(passed)
    elseif skipped then
      health.info(skipped)
    elseif line:match("^%S") then
      health.warn(line)
    else
      health.info(vim.trim(line))
    end
  end
end

local function check_running()
  local running = client.get()
  if not running then
    return health.info("The server is not running. It starts with the first file, or with :Agent restart.")
  end
  local protocol = vim.tbl_get(running.server_capabilities, "experimental", "lspAgent", "protocol")
  if protocol == client.PROTOCOL then
    health.ok("The server is running in " .. table.concat(client.folders(), ", "))
  else
    local message = ("The server speaks protocol %s, the plugin %d."):format(protocol, client.PROTOCOL)
    health.error(message, "Update both, for example with :Agent install.")
  end
  local others = vim.tbl_map(function(other)
    return other.name
  end, require("lsp-agent.serve.others").clients())
  if #others > 0 then
    health.ok("Edits are checked by " .. table.concat(others, ", "))
  else
    health.info("No other language server is running, so the agent's edits are not checked for errors.")
  end
end

function M.check()
  health.start("Plugin")
  local problems = require("lsp-agent.config").problems()
  for _, problem in ipairs(problems) do
    health.error(problem)
  end
  if #problems == 0 then
    health.ok("The options are valid.")
  end
  if not vim.treesitter.language.add("markdown") then
    health.warn("There is no tree-sitter parser for Markdown, so replies are not highlighted.")
  end

  health.start("Server")
  local command, source = require("lsp-agent.install").find()
  if not command then
    return health.error(source)
  end
  health.ok(("`%s`, from %s"):format(table.concat(command, " "), source))
  check_running()

  health.start("lsp-agent doctor")
  check_doctor(command)
end

return M
