"""The queue of saves. Each keeps the settings that it was ordered with, and stays until it is dismissed."""

import os
from collections import Counter
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal

from degrain.batch import Result, denoise_files
from degrain.errors import InputError
from degrain.preview.command import Options
from degrain.preview.destination import Destination


@dataclass
class Save:
    """Of one file, or of a whole shoot."""

    sources: list[Path]
    destination: Destination
    options: Options
    stage: Literal["waiting", "saving", "over"] = "waiting"
    cancelled: bool = False
    share: float = 0.0
    """Of the file that is being written."""
    results: dict[Path, Result] = field(default_factory=dict)

    def __post_init__(self) -> None:
        first = self.destination.target(self.sources[0])  # Raises at once if the folder is not allowed.
        self._place = first if len(self.sources) == 1 else self.destination.top

    def run(self, overwrite: bool) -> None:
        """Write the files that have no result yet."""
        self.stage = "saving"
        try:
            for source in self.sources:
                if source not in self.results:
                    self.results[source], self.share = self._write(source, overwrite), 0.0
        except CancelledError:
            pass  # No partial file is left.
        finally:
            self.stage = "over"

    def describe(self) -> dict[str, Any]:
        stage, results, shoot = self.stage, list(self.results.values()), self.destination.shoot
        form, root = self.destination.form, f"{shoot.root}{os.sep}"
        errors = [(result.error.replace(root, ""), result.in_the_way) for result in results if result.error]
        return {
            "stage": stage,
            "place": shoot.name(self._place),
            "settings": self.options.summary() + ([form.name] if form else []),
            "files": len(self.sources),
            "share": (len(results) + self.share) / len(self.sources),
            "written": sum(result.status == "written" for result in results),
            "skipped": sum(result.status == "skipped" for result in results),
            "left": len(self.sources) - len(results),
            "inTheWay": [error.rpartition("; --")[0] for error, is_in_the_way in errors if is_in_the_way],
            "errors": [error for error, is_in_the_way in errors if not is_in_the_way],
            "notes": Counter(note for result in results for note in result.notes),
        }

    def _write(self, source: Path, overwrite: bool) -> Result:
        self._report(0.0)
        options = replace(self.options, overwrite=overwrite).changed()
        try:
            output = self.destination.output_option(source)
            [result] = denoise_files([source], output, progress=self._report, **options)
        except CancelledError:
            raise
        except Exception as error:  # Whatever it is, the page must tell of it, and the queue must go on.
            return Result(source, None, "failed", f"{source}: {str(error) or type(error).__name__}")
        return result

    def _report(self, share: float) -> None:
        if self.cancelled and share < 1:
            raise CancelledError
        self.share = share


class Saves:
    """They are written one at a time, in the order in which they came."""

    def __init__(self) -> None:
        self._saves: dict[int, Save] = {}
        self._numbers = count()
        self._writer = ThreadPoolExecutor(1, "degrain-save")
        self.abandoned = 0
        """How many files were still to be written when the queue was stopped."""

    def describe(self) -> list[dict[str, Any]]:
        return [{"number": number, **save.describe()} for number, save in self._saves.copy().items()]

    def add(self, save: Save) -> None:
        self._saves[next(self._numbers)] = save
        self._writer.submit(save.run, False)

    def replace(self, number: int) -> None:
        """Write again, with the user's consent, where other files were in the way."""
        save = self._find(number)
        if save.stage != "over" or save.cancelled:
            raise InputError("that save has nothing to replace now")
        save.results = {source: result for source, result in save.results.items() if not result.in_the_way}
        save.stage = "waiting"
        self._writer.submit(save.run, True)

    def cancel(self, number: int) -> None:
        save = self._find(number)
        save.cancelled = True
        if save.stage == "waiting":
            save.stage = "over"

    def dismiss(self, number: int) -> None:
        self.cancel(number)
        self._saves.pop(number, None)

    def stop(self) -> None:
        unfinished = [save for save in self._saves.copy().values() if save.stage != "over"]
        for save in unfinished:
            save.cancelled = True
        self._writer.shutdown()
        self.abandoned = sum(len(save.sources) - len(save.results) for save in unfinished)

    def _find(self, number: int) -> Save:
        if (save := self._saves.get(number)) is None:
            raise InputError(f"there is no save {number}")
        return save
