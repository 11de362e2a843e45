"""The one kind of error that is shown as it stands."""


class UserError(Exception):
    """A failure whose message says what failed, where, and what to do. Shown without a traceback."""


class BadFlag(UserError):
    """A mistake on the command line. The exit code is 2."""
