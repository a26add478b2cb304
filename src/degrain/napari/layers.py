"""Reading napari's layers, and making new ones like them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from napari.components import Dims, LayerList
from napari.layers import Image

from degrain.core.arrays import array_stack
from degrain.core.pixels import check_pixels
from degrain.core.stack import Index
from degrain.errors import InputError
from degrain.napari.axes import guess_axes, letter_for


def levels_of(layer: Image) -> list[Any]:
    """The arrays of a multiscale layer, largest first, or the only array of another."""
    return list(layer.data) if layer.multiscale else [layer.data]


def axes_in_view(layer: Image, dims: Dims) -> list[int]:
    # A layer's axes are the last of the viewer's.
    missing = dims.ndim - layer.ndim
    return [axis - missing for axis in dims.order if axis >= missing][-2:]


def likely_axes(layer: Image, dims: Dims) -> str:
    """The viewer's labels stand in for the layer's, but for Y and X, which it keeps from layers long gone."""
    pairs = zip(layer.axis_labels, dims.axis_labels[-layer.ndim :], strict=True)
    labels = [own if letter_for(own) or letter_for(shared) in ("Y", "X") else shared for own, shared in pairs]
    return guess_axes(labels, layer.data.shape[: layer.ndim], axes_in_view(layer, dims))


def checked_axes(layer: Image, letters: str) -> str:
    """The axes of the layer's arrays, from a letter for each of the layer's own."""
    check_pixels(np.dtype(layer.dtype), layer.data.shape)
    if len(letters) != layer.ndim:
        raise InputError(f"give one letter for each of the layer's {layer.ndim} axes")
    axes = letters.upper() + "S" * layer.rgb
    array_stack(layer.data, axes)
    return axes


def index_in_view(layer: Image, dims: Dims, axes: str) -> Index:
    """The plane that is shown, in the level that is shown."""
    shown = axes_in_view(layer, dims)
    sliders = [axis for axis in range(layer.ndim) if axis not in shown]
    if sliders and dims.ndisplay == 3:
        raise InputError("there is no preview in 3D")
    if {axes[axis] for axis in shown} != {"Y", "X"}:
        raise InputError("there is no preview unless Y and X are the axes in view")
    if layer.projection_mode != "none" and any(dims.thickness[axis - layer.ndim] for axis in sliders):
        raise InputError("there is no preview of thick slices")

    units = zip((dims.units or layer.units)[-layer.ndim :], layer.units, strict=True)
    point = np.multiply(dims.point[-layer.ndim :], [(1 * world).m_as(own) for world, own in units])
    place = layer.world_to_data(point)
    if not all(0 <= round(place[axis]) < layer.data.shape[axis] for axis in sliders):
        raise InputError("the layer has no plane here")
    level = layer.data_level
    place = np.clip(place / layer.downsample_factors[level], 0, layer.level_shapes[level] - 1)
    return tuple(round(place[axis]) for axis in sliders if axes[axis] != "S")


class Look:
    """All that a layer has besides its data: place, scale, units, labels, colours and metadata."""

    def __init__(self, layer: Image) -> None:
        self._state = dict(layer.as_layer_data_tuple()[1])
        self._state |= {"colormap": layer.colormap, "visible": False}
        self._range = layer.contrast_limits_range

    def layer(self, levels: Sequence[Any], suffix: str, **metadata: Any) -> Image:
        """A hidden one, so that nothing is read before it knows which plane is in view."""
        state = self._state
        changes = {"name": f"{state['name']} {suffix}", "metadata": state["metadata"] | metadata}
        layer = Image(list(levels) if state["multiscale"] else levels[0], **state | changes)
        layer.contrast_limits_range = self._range
        return layer


def put_over(layers: LayerList, source: Image, layer: Image) -> None:
    """Show a layer in place of its source, to which it would otherwise add its light."""
    layers.insert(layers.index(source) + 1 if source in layers else len(layers), layer)
    source.visible, layer.visible = False, True
