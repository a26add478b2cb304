"""The one training loop."""

import math
import os
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from degrain.errors import InputError, TrainingError
from degrain.noise import METER_PATCH
from degrain.training.compiling import COMPILERS, compile_and_check
from degrain.training.data.examples import ROLE_OF_KIND
from degrain.training.data.makers import held_out_maker, pixels_a_pass, training_maker
from degrain.training.data.sources import Source, find_sources
from degrain.training.data.split import Split
from degrain.training.distributed import World, join_world
from degrain.training.objective import Objective
from degrain.training.optimiser import Optimiser, rate_factor
from degrain.training.recipe import Recipe
from degrain.training.run_folder import Checkpoint, Record, diverged, write_checkpoint
from degrain.training.start import load_teacher, starting_point
from degrain.training.step import CudaGraphStep, TrainingStep
from degrain.training.validation import Validation

CHECKPOINT_SECONDS = 60.0
LOG_SECONDS = 2.0
"""Logging every step took a twelfth of the time on a CPU."""
STEPS_BETWEEN_SYNCS = {"cuda": 10, "cpu": 1}
"""Reading the loss makes Python wait for a GPU."""


@dataclass(frozen=True)
class Report:
    step: int
    progress: float
    seconds_left: float
    loss: float
    megapixels_a_second: float
    validation: dict[str, float] | None = None
    """PSNR by kind of example, whenever it was just measured."""


def train(
    recipe: Recipe,
    data: str | Path,
    out: str | Path,
    *,
    noisy: bool = False,
    device: str = "auto",
    threads: int | None = None,
    compiled: bool = True,
    report: Callable[[Report], None] = lambda report: None,
) -> Record:
    """Train in the run folder `out`, or carry on there.

    `noisy` says that every picture is noisy. `compiled` applies to GPUs only, where it costs about a minute
    before the budget starts.
    """
    with _using_threads(threads), join_world(device) as world:
        roles = {ROLE_OF_KIND.get(kind) for kind, share in recipe.noise.mix.items() if share}
        sources = find_sources(Path(data), all_noisy=noisy, exclude=(Path(out),))
        sources = [source for source in sources if source.role in roles] or sources
        return _Run(recipe, sources, Path(out), world, compiled, report).run()


@contextmanager
def _using_threads(threads: int | None) -> Iterator[None]:
    before, cores = torch.get_num_threads(), os.cpu_count() or 1
    if threads is not None and not 1 <= threads <= cores:
        raise InputError(f"threads must be from 1 to this machine's {cores}, not {threads!r}")
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class _Run:
    def __init__(
        self,
        recipe: Recipe,
        sources: list[Source],
        folder: Path,
        world: World,
        compiled: bool,
        report: Callable[[Report], None],
    ) -> None:
        self.recipe, self.folder, self.world, self.report = recipe, folder, world, report
        self.compiled, self.most_pixels = compiled, math.inf
        self.split = Split.of(sources, recipe.data.held_out)
        checkpoint, device = starting_point(recipe, self.split, folder), world.device
        self.record = checkpoint.record
        self.network = checkpoint.network()
        self._check_patches()
        teacher = load_teacher(self.network, recipe.network.teacher) if recipe.network.teacher else None
        self.objective = Objective(self.network, recipe, device, teacher)
        self.objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = Optimiser(self.network, recipe.optimiser, device)
        if checkpoint.optimiser:
            self.optimiser.load_state(checkpoint.optimiser)

    def _prepare_steps(self) -> None:
        recipe, world, device, objective = self.recipe, self.world, self.world.device, self.objective
        # A resumed run and a later stage must not see the same examples again.
        seed = hash((recipe.seed, world.rank, self.record.step, len(self.record.earlier_stages))) % 2**63
        generator = torch.Generator(device).manual_seed(seed)
        training = training_maker(self.split, recipe, self.record.channels, generator, objective.infer)
        self.batches = training.batches()
        self.most_pixels = (recipe.schedule.passes or math.inf) * pixels_a_pass(training)
        self.validation: Callable[[], dict[str, float]] = dict
        if world.is_main and self.split.held_out and (held_out := held_out_maker(self.split, training)):
            self.validation = Validation(held_out, objective)

        on_gpu = device.type == "cuda"
        if self.compiled and device.type in COMPILERS:  # here, so that it is not charged to the budget
            compile_and_check(objective, next(self.batches))
        shared = nn.parallel.DistributedDataParallel(objective) if world.size > 1 else objective
        self.step = (CudaGraphStep if on_gpu and world.size == 1 else TrainingStep)(shared, self.optimiser)
        hardware = f"{torch.get_num_threads()} {platform.machine()} CPU threads"
        self.record.hardware = f"{world.size} x {torch.cuda.get_device_name(device) if on_gpu else hardware}"

    def run(self) -> Record:
        world, record, data = self.world, self.record, self.recipe.data
        world.mean(0)  # all have read the folder before the main process writes to it
        if self._progress() < 1:
            self._prepare_steps()
        if self._progress() >= 1:  # only the loaded data tells how long a pass is
            return record
        self.log = self._open_log() if world.is_main else None
        self.logged = record.seconds
        self._save(math.nan)
        began, saved = time.monotonic() - record.seconds, record.seconds
        try:
            while (progress := self._progress()) < 1:
                steps = STEPS_BETWEEN_SYNCS[world.device.type]
                losses = []
                for _ in range(min(steps, (self.recipe.schedule.steps or 2**62) - record.step)):
                    factor = rate_factor(self.recipe.schedule, record.step, progress)
                    self.optimiser.rate.fill_(self.recipe.optimiser.rate * factor)
                    losses.append(self.step(next(self.batches)))
                    record.step += 1
                    record.pixels += world.size * data.batch * data.patch**2
                loss, record.seconds = world.mean(float(torch.stack(losses).mean()), time.monotonic() - began)
                if not math.isfinite(loss):
                    raise diverged(self.folder, record.step)
                if self._progress() >= 1 or record.seconds - saved >= CHECKPOINT_SECONDS:
                    self._save(loss)
                    saved = record.seconds
                else:
                    self._report(loss)
        except KeyboardInterrupt:
            self._write()
            raise
        finally:
            if self.log is not None:
                self.log.close()
        return record

    def _check_patches(self) -> None:
        data, tile = self.recipe.data, self.network.geometry.tile
        if tile and (data.patch != tile or data.batch < 2):
            raise TrainingError(f"this network needs data.patch = {tile} and a data.batch of 2 or more")
        if self.network.guide and data.patch % METER_PATCH:
            raise TrainingError(f"this network needs a data.patch that is a multiple of {METER_PATCH}")

    def _open_log(self) -> SummaryWriter:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TrainingError(f"cannot make {self.folder}: {error.strerror}") from error
        self._write()  # first, since a folder without a checkpoint is not taken for a run's
        return SummaryWriter(self.folder / "log", purge_step=self.record.step)

    def _progress(self) -> float:
        schedule, record = self.recipe.schedule, self.record
        return max(
            record.step / (schedule.steps or math.inf),
            record.seconds / 60 / (schedule.minutes or math.inf),
            record.pixels / self.most_pixels,
        )

    def _save(self, loss: float) -> None:
        self.record.validation = self.validation()
        if self.record.step == 0:
            self.record.starting_validation = self.record.validation
        if math.isfinite(loss):
            self._write()
        self._report(loss, self.record.validation)

    def _write(self) -> None:
        if self.world.is_main:
            write_checkpoint(
                self.folder, Checkpoint(self.record, self.network.state_dict(), self.optimiser.state())
            )

    def _report(self, loss: float, validation: dict[str, float] | None = None) -> None:
        if self.log is None:
            return
        record, progress = self.record, min(self._progress(), 1)
        speed = record.pixels / 1e6 / (record.seconds or math.inf)
        scalars = {f"validation/{kind}": score for kind, score in (validation or {}).items()}
        if math.isfinite(loss):
            scalars |= {"loss": loss, "rate": float(self.optimiser.rate), "megapixels a second": speed}
        if validation is not None or record.seconds - self.logged >= LOG_SECONDS:
            self.logged = record.seconds
            for name, value in scalars.items():
                self.log.add_scalar(name, value, record.step)
        left = record.seconds * (1 - progress) / progress if progress else math.inf
        self.report(Report(record.step, progress, left, loss, speed, validation))
