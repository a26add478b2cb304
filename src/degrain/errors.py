"""The errors that degrain raises on purpose. Each message is one line that names the cause."""


class DegrainError(Exception):
    """The base of every error that a user can put right."""


class InputError(DegrainError, ValueError):
    """An array, option or recipe that cannot be used."""


class FileError(DegrainError):
    """A file that cannot be read or written."""


class ModelError(DegrainError):
    """A model that is unknown, damaged or from a newer release."""


class TrainingError(DegrainError):
    """A run that cannot start or go on."""


class ForkError(DegrainError):
    """A forked process that cannot use what its parent had started."""


class MissingExtraError(DegrainError, ImportError):
    """A feature whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)
        self.feature, self.extra = feature, extra

    def __str__(self) -> str:
        return (
            f"{self.feature} needs the '{self.extra}' extra: "
            f'in degrain\'s source folder, run pip install ".[{self.extra}]"'
        )
