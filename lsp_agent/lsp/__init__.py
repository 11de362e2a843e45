"""The editor front end, and the only importer of pygls and lsprotocol."""
