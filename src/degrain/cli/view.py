"""`degrain view FILE_OR_FOLDER`"""

import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def view(
    source: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    model: str = "fast",
    sigma: float | None = None,
    port: int = 0,
    browser: bool = True,
    device: str = "auto",
    threads: int | None = None,
) -> None:
    """Compare before and after in the browser, try the controls, and save.

    Parameters
    ----------
    source
        An image, or a folder to search for images.
    output
        The folder in which the page may save. Without it, that is the folder of the pictures.
    model
        The model to start with: a name from `degrain models`, or a model folder.
    sigma
        The deviation of white Gaussian noise, in the image's own units. Without it the noise is measured.
    port
        The port on 127.0.0.1. With 0, a free one is taken.
    browser
        Open the page, as well as printing its address.
    device
        auto, cpu or cuda.
    threads
        How many cores to use. The default is all that the process may use.
    """
    from degrain.preview.command import Options
    from degrain.preview.server import serve
    from degrain.preview.session import Session

    session = Session(source, Options(model, sigma, device=device, threads=threads), output)
    with serve(session, port) as addresses, suppress(KeyboardInterrupt):
        print(f"The preview is at {addresses.page}\nCtrl-C stops it.", flush=True)
        if browser:
            webbrowser.open(addresses.launch)
        while True:
            time.sleep(3600)
    if unsaved := session.saves.abandoned:
        print(f"Stopped with {unsaved} file(s) still to save.")
