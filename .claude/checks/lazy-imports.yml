rule: Import slow libraries inside the function that needs them.
source: CLAUDE.md
paths:
  - "lsp_agent/**/*.py"
  # These modules are themselves imported late.
  - "!lsp_agent/extensions/mcp/{transport,auth,oauth}.py"
  - "!lsp_agent/model/{connect,endpoints,failures}.py"
  - "!lsp_agent/system/json_schema.py"
forbid_code:
  any: [{kind: import_statement}, {kind: import_from_statement}]
  inside: {kind: module}
  regex: '^(import|from) (anthropic|tiktoken|mcp|PIL|yaml|jsonschema|markdownify|bs4|regex)\b'
examples:
  breaks: import anthropic
  keeps: "def send():\n    import anthropic"
