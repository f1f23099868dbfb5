"""What can go wrong. A file that cannot be opened or written raises the usual `OSError`."""


class MdpError(Exception):
    """The base of the classes here."""


class UsageError(MdpError, ValueError):
    """The arguments are wrong, whatever the data."""


class DataError(MdpError, ValueError):
    """A table or file is wrong or ambiguous. The message gives the row and the cause."""


class ModelError(MdpError, ValueError):
    """The model or the policy is wrong, or they do not fit."""


class UndefinedError(MdpError):
    """The data does not determine the answer, as with a dead end or a total that has no limit."""


class NotProvenError(MdpError, ArithmeticError):
    """The solver could not prove the bound. The message gives the one that it reached."""


class StoppedError(MdpError, TimeoutError):
    """The time limit passed. The message gives the bound reached."""


class LimitError(MdpError):
    """The input or the result is past a stated limit."""
