-- Loads the Neovim plugin in editors/neovim, which lua/lsp-agent.lua puts on the runtime path.

require("lsp-agent")
vim.cmd.runtime("editors/neovim/plugin/lsp-agent.lua")
