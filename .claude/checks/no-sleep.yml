rule: Tests wait on events, never on the clock.
source: CLAUDE.md
paths:
  - "tests/**/test_*.py"
  - "!tests/workspace/test_exact_restore.py"  # It must outlast one tick of the file system's clock.
forbid_code:
  any:
    - pattern: time.sleep($SECONDS)
    - pattern: asyncio.sleep($SECONDS)
  not:
    any:
      - pattern: asyncio.sleep(0)
      # A loop may pause between two looks at its condition.
      - inside: {kind: while_statement, stopBy: end}
examples:
  breaks: time.sleep(0.5)
  keeps: ["await asyncio.sleep(0)", "while not done():\n    time.sleep(0.01)"]
