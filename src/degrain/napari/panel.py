"""The plugin's panel.

A timer compares what the viewer shows with what the controls ask for. Unlike napari's events, it sees a pan
or a change of level, and never changes the list of layers while that is being changed.
"""

from dataclasses import asdict
from functools import partial

import numpy as np
from napari import Viewer
from napari.layers import Image
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtGui import QHideEvent, QShowEvent
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QWidget,
)
from superqt import QLabeledDoubleSlider

from degrain.errors import DegrainError
from degrain.napari.jobs import Job
from degrain.napari.layers import Look, checked_axes, levels_of, likely_axes, put_over
from degrain.napari.patched import Patched
from degrain.napari.preview import Preview
from degrain.napari.work import Settings, denoise_levels, float_type
from degrain.pipeline.controls import MOST_STRENGTH
from degrain.pipeline.neighbours.reading import SEQUENCES

TICK_MS = 30
AXES_HELP = (
    "A letter for each axis. Y and X: the planes. Z and T: depth and time.\n"
    "C: channels. P: positions, or anything else that is unrelated."
)


class Run:
    """A whole layer on its way. It holds the arrays, so it outlives a layer that is removed or refilled."""

    def __init__(self, source: Image, settings: Settings) -> None:
        self.source, self._settings = source, settings
        self._data, self._first_look = source.data, Look(source)
        self.job = Job(partial(denoise_levels, levels_of(source), settings))

    def result(self) -> Image:
        look = Look(self.source) if self.source.data is self._data else self._first_look
        return look.layer(self.job.future.result(), "denoised", degrain=asdict(self._settings))


class Panel(QWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        # napari may hand over a proxy, whose layers are new objects each time and cannot be told apart.
        self._viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self._listed: list[tuple[Image, str]] = []
        self._guess: tuple[Image | None, str] = None, ""
        self._preview: Preview | None = None
        self._run: Run | None = None

        self.layer = QComboBox(self)
        self.layer.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.axes = QLineEdit(self)
        self.axes.setToolTip(AXES_HELP)
        self.strength = QLabeledDoubleSlider(Qt.Orientation.Horizontal, self)
        self.strength.setRange(0, MOST_STRENGTH)
        self.strength.setSingleStep(0.05)
        self.strength.setValue(1)
        self.neighbours = _ticked("Use neighbouring planes", "Along Z and T, where they show the same.", self)
        self.floats = _ticked("Result in floats", "At low counts, whole numbers lose much of the gain.", self)
        self.preview = _ticked("Preview the plane in view", "Its eye switches to the noisy layer.", self)
        self.button = QPushButton("Denoise", self)
        self.button.clicked.connect(self._start_or_cancel)
        self.progress = QProgressBar(self)
        self.progress.hide()
        self.hint, self.outcome = _text(self), _text(self)

        form = QFormLayout(self)
        for label, control in (("Layer", self.layer), ("Axes", self.axes), ("Strength", self.strength)):
            form.addRow(label, control)
        for row in (self.neighbours, self.floats, self.preview, self.hint):
            form.addRow(row)
        for row in (self.button, self.progress, self.outcome):
            form.addRow(row)

        self._timer = QTimer(self)
        self._timer.timeout.connect(self._tick)

    def showEvent(self, event: QShowEvent | None) -> None:
        self._timer.start(TICK_MS)

    def hideEvent(self, event: QHideEvent | None) -> None:
        if event and not event.spontaneous():  # A window that is minimised keeps its preview.
            self._close_preview()

    def changeEvent(self, event: QEvent | None) -> None:
        if event and event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._end_run("Cancelled.")  # That is how napari closes a panel.
        super().changeEvent(event)

    def _tick(self) -> None:
        if self._run:
            self._follow(self._run)
        if not self.isVisible():
            if not self._run:
                self._timer.stop()
            return
        source, settings = self._chosen(), None
        if self._preview and self._preview.fits(source) and self._preview.layer not in self._viewer.layers:
            self.preview.setChecked(False)
        if self._preview and not (self.preview.isChecked() and self._preview.fits(source)):
            self._close_preview()
        try:
            settings = self._settings(source) if source else None
            hint = self._show(source, settings) if source and settings else "Open an image to denoise."
        except Exception as error:  # A layer's own reader can raise anything.
            hint = _sentence(error)
            if self._preview and not settings:
                self._preview.forget()
        self.hint.setText(hint)
        self.button.setEnabled(bool(settings or self._run))

    def _chosen(self) -> Image | None:
        """It brings the list up to date. The first choice is napari's selected layer, or the topmost."""
        chosen = self._listed[self.layer.currentIndex()][0] if self._listed else None
        images = [
            layer
            for layer in reversed(self._viewer.layers)
            if isinstance(layer, Image) and not isinstance(levels_of(layer)[0], Patched)
        ]
        if (listed := [(image, image.name) for image in images]) != self._listed:
            candidates = (chosen, self._viewer.layers.selection.active, *images)
            chosen, self._listed = next((layer for layer in candidates if layer in images), None), listed
            self.layer.clear()
            self.layer.addItems([name for _, name in listed])
            self.layer.setCurrentIndex(images.index(chosen) if chosen else -1)
        return chosen

    def _settings(self, source: Image) -> Settings:
        """Axes that were typed hold until another layer is chosen."""
        last_source, last_guess = self._guess
        guess = likely_axes(source, self._viewer.dims)
        if source is not last_source or (guess != last_guess and self.axes.text() == last_guess):
            self.axes.setText(guess)
        self._guess = source, guess
        axes, dtype = checked_axes(source, self.axes.text().strip()), np.dtype(source.dtype)
        self.neighbours.setEnabled(any(letter in SEQUENCES for letter in axes))
        self.floats.setEnabled(dtype.kind != "f" and not source.rgb)
        if self.floats.isChecked() and not source.rgb:
            dtype = float_type(dtype)
        return Settings(axes, round(self.strength.value(), 2), self.neighbours.isChecked(), dtype.name)

    def _show(self, source: Image, settings: Settings) -> str:
        if not self.preview.isChecked():
            return ""
        self._preview = self._preview or Preview(self._viewer, source)
        return self._preview.update(settings)

    def _close_preview(self) -> None:
        if preview := self._preview:
            self._preview = None
            preview.close()

    def _start_or_cancel(self) -> None:
        if self._run:
            self._end_run("Cancelled.")
            return
        self._tick()  # The controls may have changed since the last.
        if self.button.isEnabled() and (source := self._chosen()):
            self._run = Run(source, self._settings(source))
            cancelled = self._run.job.cancelled
            self.destroyed.connect(lambda: cancelled.set())  # A notebook outlives its window.
            self.button.setText("Cancel")
            self.outcome.setText(f"Denoising {source.name}\N{HORIZONTAL ELLIPSIS}")
            self.progress.setValue(0)
            self.progress.show()

    def _follow(self, run: Run) -> None:
        self.progress.setValue(int(100 * run.job.share))
        if not run.job.future.done():
            return
        if error := run.job.future.exception():
            self._end_run(f"{run.source.name} was not denoised. {_sentence(error)}")
            return
        self._end_run("")
        if self._preview and self._preview.source is run.source:
            self.preview.setChecked(False)
            self._close_preview()
        put_over(self._viewer.layers, run.source, result := run.result())
        self.outcome.setText(f"Added {result.name}.")

    def _end_run(self, outcome: str) -> None:
        if self._run:
            self._run.job.cancelled.set()
            self._run = None
            self.button.setText("Denoise")
            self.progress.hide()
            self.outcome.setText(outcome)


def _ticked(text: str, tip: str, parent: QWidget) -> QCheckBox:
    box = QCheckBox(text, parent)
    box.setToolTip(tip)
    box.setChecked(True)
    return box


def _text(parent: QWidget) -> QLabel:
    label = QLabel(parent)
    label.setTextFormat(Qt.TextFormat.PlainText)  # It shows the names of layers.
    label.setWordWrap(True)
    return label


def _sentence(error: BaseException) -> str:
    text = str(error) if isinstance(error, DegrainError) else f"{type(error).__name__}: {error}"
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
