"""`python -m lsp_agent`."""

from lsp_agent.cli import main

main()
