"""Between the numbers that a FITS unit stores and the values that they stand for."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from degrain.core.types import Pixels


@dataclass(frozen=True)
class Coding:
    bitpix: int
    scale: float = 1
    zero: float = 0
    blank: int | None = None
    """The integer that stands for a missing value."""

    @classmethod
    def of_header(cls, header: Any) -> Self:
        blank = header.get("BLANK") if header["BITPIX"] > 0 else None
        return cls(header["BITPIX"], header.get("BSCALE", 1), header.get("BZERO", 0), blank)

    @classmethod
    def of_dtype(cls, dtype: np.dtype[Any]) -> Self:
        bits = 8 * dtype.itemsize
        if dtype.kind == "f":
            return cls(-max(bits, 32))
        return cls(bits, zero=int(np.iinfo(dtype).min) - int(np.iinfo(cls(bits).stored).min))

    @property
    def stored(self) -> np.dtype[Any]:
        kind = "f" if self.bitpix < 0 else "u" if self.bitpix == 8 else "i"
        return np.dtype(f">{kind}{abs(self.bitpix) // 8}")

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the values. FITS has the other sign of each integer as an offset of half its range."""
        size = self.stored.itemsize
        for kind in "ui" if self.bitpix > 0 else "f":
            if replace(self, blank=None) == self.of_dtype(dtype := np.dtype(f"{kind}{size}")):
                return dtype
        return np.dtype(np.float32 if size <= 2 and abs(self.zero) <= 2**16 * abs(self.scale) else np.float64)

    @property
    def no_data(self) -> int | None:
        """The blank among integer values. Among floats it is NaN."""
        return None if self.blank is None or self.dtype.kind == "f" else self.blank + int(self.zero)

    def for_dtype(self, dtype: np.dtype[Any]) -> Self:
        """The plain coding of another type, with the same blank value."""
        plain = self.of_dtype(dtype)
        if dtype.kind == "f" or self.no_data is None:
            return plain
        return replace(plain, blank=self.no_data - int(plain.zero))

    def decoded(self, stored: Pixels) -> Pixels:
        if self.dtype.kind != "f":
            return stored.astype(self.dtype) + self.dtype.type(self.zero)  # It wraps round, as it must.
        if self == self.of_dtype(self.dtype):
            return stored
        values = (stored.astype(np.float64) * self.scale + self.zero).astype(self.dtype)
        return values if self.blank is None else np.where(stored == self.blank, np.nan, values)

    def recoded(self, values: Pixels, old: Self) -> Pixels:
        """The stored numbers for values that were read through `old`."""
        if old.no_data is not None and values.dtype.kind == "f":
            values = np.where(values == old.no_data, np.nan, values)
        return self._encoded(values)

    def _encoded(self, values: Pixels) -> Pixels:
        if self.dtype.kind != "f":
            return (values - self.dtype.type(self.zero)).astype(self.stored)
        if self == self.of_dtype(self.dtype):
            return values.astype(self.stored)
        exact = (values.astype(np.float64) - self.zero) / self.scale
        if self.bitpix < 0:
            return exact.astype(self.stored)
        limits = np.iinfo(self.stored)
        highest = min(limits.max, int(np.nextafter(float(limits.max) + 1, 0)))
        stored = np.clip(np.rint(np.nan_to_num(exact)), limits.min, highest).astype(self.stored)
        if self.blank is not None:
            stored[stored == self.blank] = self.blank + (1 if self.blank < limits.max else -1)
            stored[np.isnan(exact)] = self.blank
        return stored
