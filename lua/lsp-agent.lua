-- Plugin managers put only the repository's root on the runtime path. The plugin is in editors/neovim.

local repository = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(debug.getinfo(1, "S").source:sub(2))))
local plugin = vim.fs.joinpath(repository, "editors", "neovim")
vim.opt.runtimepath:append(vim.fn.escape(plugin, ","))
return dofile(vim.fs.joinpath(plugin, "lua", "lsp-agent", "init.lua"))
