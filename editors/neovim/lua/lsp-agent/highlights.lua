-- The highlight groups. A colour scheme's or the user's own definition wins.

local M = {}

local LINKS = {
  User = "Title",
  Prompt = "CursorLine",
  Muted = "Comment",
  Tool = "Function",
  Key = "Special",
  Link = "Underlined",
  Ok = "DiagnosticOk",
  Question = "DiagnosticWarn",
  Warning = "DiagnosticWarn",
  Error = "DiagnosticError",
  Added = "DiffAdd",
  AddedSign = "Added",
  RemovedSign = "Removed",
  ContextFree = "NonText",
}

-- Each has a colour for a dark background, one for a light background, and a terminal's.
local COLOURS = {
  Warn = { "#e5c04b", "#9a6700", 3 },
  High = { "#ff6b6b", "#cf222e", 1 },
  ContextSystem = { "#9aa5b1", "#57606a", 7 },
  ContextTools = { "#6cb6ff", "#0969da", 4 },
  ContextInstructions = { "#f69d50", "#bc4c00", 3 },
  ContextMemory = { "#fc8dc7", "#bf3989", 13 },
  ContextSkills = { "#eac55f", "#9a6700", 11 },
  ContextPrompts = { "#6bc46d", "#1a7f37", 2 },
  ContextReplies = { "#b083f0", "#8250df", 5 },
  ContextResults = { "#56d4dd", "#1b7c83", 6 },
  ContextSummary = { "#f47067", "#cf222e", 1 },
}

function M.define()
  local function set(name, definition)
    definition.default = true
    vim.api.nvim_set_hl(0, "LspAgent" .. name, definition)
  end
  local dark = vim.o.background == "dark"
  for name, link in pairs(LINKS) do
    set(name, { link = link })
  end
  for name, colour in pairs(COLOURS) do
    set(name, { fg = colour[dark and 1 or 2], ctermfg = colour[3], bold = name == "Warn" or name == "High" })
  end
  -- Many schemes draw DiffDelete for filler lines, with its text invisible or on no background.
  set("Removed", { bg = dark and "#55262b" or "#ffd7d5", ctermfg = 1 })
end

return M
