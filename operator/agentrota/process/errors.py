"""Errors that end a process with a message, and without a traceback."""


class StepError(Exception):
    """A step cannot go on. The message names the cause and the fix, and holds no secret."""


class LeadershipLost(Exception):
    """Another operator has taken the Lease."""
