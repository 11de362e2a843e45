"""A call and the rules in; allow, ask or deny out, with the reason."""
