"""The front end for editors that speak the Agent Client Protocol. The only importer of `acp`."""
