-- The one language client: starts the server, restarts it when it dies, and carries messages to it.

local config = require("lsp-agent.config")
local notify = require("lsp-agent.notify")

local M = {}

M.NAME = "lsp-agent"
M.PROTOCOL = 1
-- What most servers speak. Neovim warns of a buffer whose clients differ.
M.ENCODING = "utf-16"

local MAX_CRASHES, CRASH_SECONDS = 3, 60

-- Claimed for every file, these would take over 'omnifunc' and 'tagfunc' where we have nothing to say.
local FOR_INSTRUCTIONS = { ["textDocument/completion"] = true, ["textDocument/definition"] = true }

local client ---@type vim.lsp.Client? From its start until its exit.
local waiting = {} ---@type fun(client: vim.lsp.Client)[] Until it is initialised, or no longer held.
local held = false -- By `request_first`.
local folders = {} ---@type string[]
local crashes = {} ---@type integer[]
local wanted = false
local after_exit ---@type "restart"|"stay"|nil Nil unless the exit was asked for.

---Neovim 0.12 decodes a null as vim.NIL, which is true in a condition.
---@generic T
---@param value T
---@return T
function M.without_nulls(value)
  if value == vim.NIL then
    return nil
  elseif type(value) == "table" then
    for key, item in pairs(value) do
      value[key] = M.without_nulls(item)
    end
  end
  return value
end

---@return vim.lsp.Client? client If it is ready for messages.
function M.get()
  return client and client.initialized and not client:is_stopped() and client or nil
end

---@return boolean # Whether a start has been tried, whatever came of it.
function M.wanted()
  return wanted
end

---@param root string
local function folder(root)
  return { uri = vim.uri_from_fname(root), name = root }
end

---@return boolean # Whether it may be started once more.
local function count_crash()
  crashes = vim.tbl_filter(function(time)
    return os.time() - time < CRASH_SECONDS
  end, crashes)
  table.insert(crashes, os.time())
  return #crashes <= MAX_CRASHES
end

local function on_exit()
  local asked = after_exit
  client, after_exit, held = nil, nil, false
  if vim.v.exiting ~= vim.NIL then
    return
  end
  require("lsp-agent.handlers").on_exit()
  if asked == "restart" then
    M.start()
  elseif not asked and count_crash() then
    notify.quiet("The server died. Restarting it.", vim.log.levels.WARN)
    M.start()
  elseif not asked then
    waiting = {}
    notify.quiet("The server keeps dying.", vim.log.levels.WARN, "See :Agent log, then :Agent restart.")
  end
end

---@param command string[]
local function launcher(command)
  return function(dispatchers)
    local own = vim.tbl_extend("force", dispatchers, {
      on_exit = function()
        -- Told of a failure, Neovim would interrupt the user with a message of several lines.
        dispatchers.on_exit(0, 0)
        vim.schedule(function()
          vim.schedule(on_exit) -- Neovim takes two turns of the loop to forget the client.
        end)
      end,
    })
    -- Outside the project, so that none of its files can stand in for a module or a program.
    return vim.lsp.rpc.start(command, own, { cwd = vim.uv.os_homedir() })
  end
end

---Neovim has no hooks for these three.
---@param started vim.lsp.Client
local function adapt(started)
  local request, stop, supports_method = started.request, started.stop, started.supports_method
  ---@diagnostic disable: duplicate-set-field
  function started:request(method, params, ...)
    if method == "textDocument/codeAction" and params then
      params = require("lsp-agent.send").with_all_diagnostics(params)
    end
    return request(self, method, params, ...)
  end
  function started:stop(...)
    after_exit = after_exit or "stay"
    return stop(self, ...)
  end
  function started.supports_method(self, method, buf)
    local number = type(buf) == "number" and vim.api.nvim_buf_is_valid(buf) and buf or 0
    if FOR_INSTRUCTIONS[method] and not vim.api.nvim_buf_get_name(number):match("%.md$") then
      return false
    end
    return supports_method(self, method, buf)
  end
  ---@diagnostic enable: duplicate-set-field
end

---@param first? fun() What it sends goes before all that has been waiting.
local function release(first)
  local queue = waiting
  waiting, held = {}, false
  if first then
    first()
  end
  for _, action in ipairs(queue) do
    M.when_ready(action)
  end
end

---@param started vim.lsp.Client
local function on_init(started)
  local offered = vim.tbl_get(started.server_capabilities, "experimental", "lspAgent", "protocol")
  if offered ~= M.PROTOCOL then
    notify.quiet("The server and the plugin differ in version.", vim.log.levels.WARN, "Update both.")
  end
  adapt(started)
  -- Not before on_init returns: only then does Neovim take the client for ready.
  vim.schedule(function()
    require("lsp-agent.buffers").on_start()
    require("lsp-agent.quit").watch()
    release()
  end)
end

---@param command string[]
---@return vim.lsp.ClientConfig
local function client_config(command)
  local capabilities = vim.tbl_deep_extend("force", vim.lsp.protocol.make_client_capabilities(), {
    general = { positionEncodings = { M.ENCODING } },
    workspace = { codeLens = { refreshSupport = true } },
    experimental = { lspAgent = { save = true, reload = true, diagnostics = true, navigate = true } },
  })
  local settings = config.get().settings
  return {
    name = M.NAME,
    cmd = launcher(command),
    -- No root_dir: plugins that guess a project's root from its clients should not find ours.
    workspace_folders = vim.tbl_map(folder, folders),
    capabilities = capabilities,
    init_options = {
      settings = next(settings) and settings or nil,
      resume = require("lsp-agent.conversations").to_resume(),
    },
    handlers = require("lsp-agent.handlers").for_client(),
    commands = require("lsp-agent.send").code_action_commands(),
    on_init = on_init,
  }
end

---@return boolean # Whether it is running or starting. If not, the user has been told why.
function M.start()
  wanted = true
  if client then
    return true
  end
  local command, problem = require("lsp-agent.install").find()
  if not command then
    notify.quiet(problem --[[@as string]], vim.log.levels.WARN)
    return false
  end
  if #folders == 0 then
    folders = { require("lsp-agent.buffers").first_root() }
  end
  local id = vim.lsp.start(client_config(command), {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  client = id and vim.lsp.get_client_by_id(id) or nil
  return client ~= nil
end

function M.restart()
  crashes = {}
  if client then
    after_exit = "restart"
    local stopping = client
    stopping:stop()
    vim.defer_fn(function()
      if client == stopping then -- A hung server never answers `shutdown`.
        stopping.rpc.terminate()
      end
    end, 3000)
  else
    M.start()
  end
end

---@param root string
function M.add_folder(root)
  local ready = M.get()
  if ready and not vim.list_contains(folders, root) then
    table.insert(folders, root)
    table.insert(ready.workspace_folders, folder(root))
    M.notify("workspace/didChangeWorkspaceFolders", { event = { added = { folder(root) }, removed = {} } })
  end
end

---@return string[]
function M.folders()
  return folders
end

---Run `action` once the server is ready, starting it if need be.
---@param action fun(client: vim.lsp.Client)
---@return boolean # False if there is no server to start.
function M.when_ready(action)
  local ready = M.get()
  if ready and #waiting == 0 and not held then
    action(ready)
  elseif M.start() then
    table.insert(waiting, action)
  else
    return false
  end
  return true
end

---Send the changes that Neovim is still holding back. Turning its delay off would do so for other servers too.
function M.flush_changes()
  local ready = M.get()
  if ready then
    require("vim.lsp._changetracking").flush(ready)
  end
end

---@param method string
---@param params table
function M.notify(method, params)
  local ready = M.get()
  if ready then
    ready:notify(method --[[@as any]], params)
  end
end

---@param ready vim.lsp.Client
---@param method string
---@param params table
---@param on_response fun(succeeded: boolean, result: any) The user has been shown any error.
local function call(ready, method, params, on_response)
  ready:request(method --[[@as any]], next(params) and params or vim.empty_dict(), function(err, result)
    if err then
      notify.warn(err.message)
    end
    on_response(not err, M.without_nulls(result))
  end)
end

---@param method string
---@param params table
---@param on_result? fun(result: any) Not called on an error, which the user is shown.
---@return boolean
function M.request(method, params, on_result)
  return M.when_ready(function(ready)
    call(ready, method, params, function(succeeded, result)
      if succeeded and on_result then
        on_result(result)
      end
    end)
  end)
end

---Like `request`, but later requests wait for `on_result`, so that what it sends keeps its place in line.
---@param method string
---@param params table
---@param on_result fun(result: any)
---@return boolean
function M.request_first(method, params, on_result)
  return M.when_ready(function(ready)
    held = true
    call(ready, method, params, function(succeeded, result)
      release(function()
        if succeeded then
          on_result(result)
        end
      end)
    end)
  end)
end

---For command-line completion, which cannot wait for a callback.
---@param method string
---@param params table
---@return any result Nil unless the server answers promptly.
function M.request_now(method, params)
  local ready = M.get()
  local response = ready and ready:request_sync(method --[[@as any]], params, 500)
  return response and M.without_nulls(response.result)
end

---@param name string What follows `lspAgent.`.
---@param argument? table
---@param on_result? fun(result: any)
---@return boolean
function M.execute(name, argument, on_result)
  local arguments = { argument and next(argument) and argument or vim.empty_dict() }
  return M.request(
    "workspace/executeCommand",
    { command = "lspAgent." .. name, arguments = arguments },
    on_result
  )
end

return M
