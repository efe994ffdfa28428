"""What rtsim raises and warns of."""


class Error(Exception):
    """The root of every exception that rtsim raises."""


class FileError(Error):
    """A file cannot be used. The message names the file, the place and the cause."""


class UsageError(Error, ValueError):
    """An argument or option is not valid."""


class UnknownNameError(Error, KeyError):
    """No model or sensor has this name."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote the message


class DivergenceError(Error):
    """The simulated state has blown up."""


class CheckError(Error):
    """One of the scene's checks has failed."""


class LimitError(Error):
    """A robot has breached one of the scene's limits, and is in safe mode."""


class TooManyContactsError(Error):
    """A tick has more contacts than the scene has room for."""


class ModelWarning(UserWarning):
    """A model is usable, but odd or only partly simulated."""
