"""CLAUDE.md, imports, rules, memory, skills: find, parse, lint."""
