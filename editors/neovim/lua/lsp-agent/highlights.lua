-- The highlight groups. A colour scheme's or the user's own definition wins.

local M = {}

local LINKS = {
  User = "Title",
  Prompt = "CursorLine",
  DiffFile = "CursorLine",
  Muted = "Comment",
  Tool = "Function",
  Key = "Special",
  Link = "Underlined",
  Ok = "DiagnosticOk",
  Question = "DiagnosticWarn",
  Warning = "DiagnosticWarn",
  Error = "DiagnosticError",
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

-- Backgrounds alone, dark and light, so that syntax colours show on them. A scheme's DiffAdd may colour the text.
local BACKGROUNDS = {
  Added = { { "#1d3b28", 22 }, { "#c9efd0", 194 } },
  AddedWord = { { "#255c37", 28 }, { "#8fdca0", 157 } },
  Removed = { { "#4a2328", 52 }, { "#ffd7d5", 224 } },
  RemovedWord = { { "#86343c", 88 }, { "#ffa9a6", 217 } },
}

local ours = {} ---@type table<string, table> The definitions that nobody has overruled.

---@param name string
---@param definition vim.api.keyset.highlight
local function set(name, definition)
  local function present()
    return vim.api.nvim_get_hl(0, { name = "LspAgent" .. name })
  end
  if not next(present()) or vim.deep_equal(present(), ours[name]) then
    definition.default = not next(present())
    vim.api.nvim_set_hl(0, "LspAgent" .. name, definition)
    ours[name] = present()
  end
end

function M.define()
  local dark = vim.o.background == "dark"
  for name, link in pairs(LINKS) do
    set(name, { link = link })
  end
  for name, colour in pairs(COLOURS) do
    set(name, { fg = colour[dark and 1 or 2], ctermfg = colour[3], bold = name == "Warn" or name == "High" })
  end
  for name, colours in pairs(BACKGROUNDS) do
    local colour = colours[dark and 1 or 2]
    set(name, { bg = colour[1], ctermbg = colour[2] })
  end
end

return M
