"""What hone raises and warns of."""


class HoneError(Exception):
    """Any failure of hone's. The message names the cause."""


class ArgumentError(HoneError, ValueError):
    """A wrong option, or a tensor of the wrong name, type or shape."""


class HoneWarning(UserWarning):
    """The work went on, though perhaps not as it was asked for."""
