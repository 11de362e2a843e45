"""Everything for editors with no plugin, in standard messages only."""
