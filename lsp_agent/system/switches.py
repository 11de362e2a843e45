"""Environment variables that switch something on."""


def is_on(value: str | None) -> bool:
    """Whatever is not plainly off counts as on, so that a slip does not lift a limit."""
    return (value or "").strip().lower() not in ("", "0", "false", "no", "off")
