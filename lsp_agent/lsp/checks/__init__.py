"""Checks in the editor: their breaches, the faults in their files, and the rules that they enforce."""
