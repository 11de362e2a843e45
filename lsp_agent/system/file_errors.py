"""Why the system refused to do something with a file."""

import errno
import os
import sys

IN_USE = "another program has it open and does not allow that. Close it there, then try again"
_IN_USE_CODES = (32, 33, 1224)  # Windows's: opened without sharing, locked in part, mapped into memory.


def reason(error: OSError) -> str:
    """Windows often says only "Permission denied" or "Invalid argument" for a file that is in use."""
    if getattr(error, "winerror", None) in _IN_USE_CODES or (
        error.errno in (errno.EACCES, errno.EINVAL) and _is_in_use(error.filename)
    ):
        return IN_USE
    return error.strerror or str(error)


def _is_in_use(name: object) -> bool:
    if sys.platform == "win32" and isinstance(name, str | os.PathLike):
        import _winapi

        try:  # Sharing nothing fails if any other program has it open.
            handle = _winapi.CreateFile(
                os.fspath(name), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0
            )
        except OSError as error:
            return error.winerror in _IN_USE_CODES
        _winapi.CloseHandle(handle)
    return False
