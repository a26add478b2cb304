"""The `degrain` command: parsing and printing only."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from degrain.core.memory import is_out_of_memory, spare_address_space
from degrain.errors import DegrainError

Flag = Annotated[bool, Parameter(negative="", show_default=False)]

COMMANDS = {
    "view": ("view:view", "Compare before and after in the browser."),
    "models": ("models:models", "List the shipped models."),
    "eval": ("evaluate:evaluate", "Measure a model's PSNR and SSIM."),
    "train": ("train:train", "Train a model, or adapt one to your own pictures."),
    "export": ("train:export", "Turn a training run into a model folder."),
}
"""Each is imported only when it runs, so its summary stands here."""


def _version() -> str:
    import degrain

    return degrain.__version__


def build_app() -> App:
    from degrain.cli.denoise import denoise

    app = App(
        name="degrain",
        version=_version,
        result_action="return_int_as_exit_code_else_zero",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
    )
    app.default(denoise)
    for name, (target, summary) in COMMANDS.items():
        app.command(f"degrain.cli.{target}", name=name, help=summary)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. A fault that the user can put right takes one line."""
    # NumPy's BLAS is never used, and starting its threads would delay every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    spare_address_space()
    # What matters of these readers' remarks on a file becomes a note or an error.
    warnings.filterwarnings("ignore", module=r"(astropy|czifile|nd2|zarr)\b", append=True)
    try:
        return build_app()(arguments)
    except CycloptsError as error:
        return _fail(" ".join(str(error).split()), 2)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if is_out_of_memory(error):
            return _fail("out of memory", 1)
        if isinstance(error, DegrainError | OSError):
            return _fail(str(error), 1)
        raise
    except KeyboardInterrupt:
        return _fail("interrupted", 130)


def _fail(message: str, status: int) -> int:
    print(f"degrain: {printable(message)}", file=sys.stderr)
    return status


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a file's name cannot steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
