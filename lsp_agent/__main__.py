"""`python -m lsp_agent`."""

import os
import sys

# `python -m` puts the working folder first, where a project's `json.py` would stand in for the real one.
sys.path[:] = [folder for folder in sys.path if folder != os.getcwd()]  # noqa: PTH109

from lsp_agent.cli import main  # noqa: E402

main()
