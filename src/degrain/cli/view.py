"""`degrain view FILE_OR_FOLDER`"""

import time
import webbrowser
from contextlib import suppress
from pathlib import Path


def view(
    source: Path,
    /,
    *,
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
    from degrain.preview.saving import Options
    from degrain.preview.server import serve
    from degrain.preview.session import Session

    session = Session(source, Options(model, sigma, device=device, threads=threads))
    with serve(session, port) as addresses, suppress(KeyboardInterrupt):
        print(f"The preview is at {addresses.page}\nCtrl-C stops it.", flush=True)
        if browser:
            webbrowser.open(addresses.launch)
        while True:
            time.sleep(3600)
