"""ONNX graphs that hold no weights of their own, but point into the model's weights file.

A graph starts with the casts and the fusion arithmetic, which the runtime folds into constants as it loads.
"""

import io
import warnings
from collections.abc import Sequence

import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from degrain.backends.cpu import CHECKSUM_KEY, checksum
from degrain.networks.base import Network
from degrain.networks.storage import SCALE_SUFFIX, decode, read_header
from degrain.training.export.samples import trace_inputs

OPSET = 17
EXPECTED_WARNINGS = (
    # The exporter is deprecated, so pyproject.toml caps PyTorch at a version that it was tested on.
    "You are using the legacy TorchScript-based ONNX export",
    "The feature will be removed",
    # Sizes of weights, the batch of one and the grids' steps are meant to be constants of the graph.
    "Using len to get tensor shape",
    "torch.tensor results are registered as constants",
    "Converting a tensor to a Python (float|integer)",
    "Constant folding - Only steps=1",
)
TYPES = {"F32": TensorProto.FLOAT, "F16": TensorProto.FLOAT16, "I8": TensorProto.INT8}


class _OnlyGivenInputs(nn.Module):
    """The exporter would turn each default argument of a module into one more input."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.module(*inputs)


def export_graph(network: Network, role: str, module: nn.Module, weights: bytes, weights_name: str) -> bytes:
    inputs, sides, cells = trace_inputs(network, role), {2: "height", 3: "width"}, {2: "rows", 3: "columns"}
    outputs = ["spectrum", "levels"] if role == "meter" and network.takes_map else ["output"]
    axes = {
        "patches": {0: "count"},
        "image": sides,
        "levels": cells,
        "output": {} if role == "meter" else sides,
    }
    free_axes = {
        name: axes[name] for name in (*inputs, *outputs) if name in axes and not network.geometry.tile
    }
    model = trace(module, inputs, outputs, free_axes)
    link_weights(model, weights, weights_name)
    return model.SerializeToString()


def count_macs(network: Network) -> int:
    """Multiply-adds a pixel in the convolutions and matrix products at inference, without tile overlap."""
    inputs = trace_inputs(network, "float")
    # The counter does not see inside the fused attention kernels.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.graphs()["float"].forward(*inputs.values())
    return round(counter.get_total_flops() / 2 / inputs["image"][0, 0].numel())


def trace(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], free_axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    """The graph of a module's first call, with every step from its weights on."""
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        for message in EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", message)
        torch.onnx.export(
            _OnlyGivenInputs(module).eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            dynamo=False,  # this exporter turns fake quantisation into QuantizeLinear and DequantizeLinear
            opset_version=OPSET,
            do_constant_folding=False,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free_axes,
        )
    model = onnx.load_from_string(file.getvalue())
    _compact(model.graph)
    return model


def link_weights(model: onnx.ModelProto, weights: bytes, file_name: str) -> None:
    """Replace each initializer that equals a stored tensor with a reference to that tensor's bytes."""
    header, header_end = read_header(weights)
    stored = {_identity(tensor): name for name, tensor in decode(weights).items()}

    def reference(name: str, alias: str) -> TensorProto:
        entry = header[name]
        start, end = entry["data_offsets"]
        tensor = TensorProto(
            name=alias,
            data_type=TYPES[entry["dtype"]],
            dims=entry["shape"],
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in {
            "location": file_name,
            "offset": header_end + start,
            "length": end - start,
        }.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    initializers, decoding = [], []
    for tensor in model.graph.initializer:
        values, alias = torch.tensor(numpy_helper.to_array(tensor)), tensor.name
        name = stored.get(_identity(values)) if values.dtype == torch.float32 else None
        if name is None or values.numel() < 32:  # a reference would be longer than the values
            initializers.append(tensor)
        elif header[name]["dtype"] == "F32":
            initializers.append(reference(name, alias))
        elif name + SCALE_SUFFIX in header:
            initializers += [reference(name, alias + "q"), reference(name + SCALE_SUFFIX, alias + "s")]
            decoding.append(helper.make_node("Cast", [alias + "q"], [alias + "f"], to=TensorProto.FLOAT))
            decoding.append(helper.make_node("Mul", [alias + "f", alias + "s"], [alias]))
        else:
            initializers.append(reference(name, alias + "h"))
            decoding.append(helper.make_node("Cast", [alias + "h"], [alias], to=TensorProto.FLOAT))
    _replace(model.graph, [*decoding, *model.graph.node], initializers)
    helper.set_model_props(model, {CHECKSUM_KEY: checksum(weights)})


def _identity(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tuple(tensor.shape), tensor.contiguous().numpy().tobytes()


def _compact(graph: onnx.GraphProto) -> None:
    """Merge repeated constants and steps, and drop names and notes: a smaller graph loads sooner."""
    names = {value.name: value.name for value in (*graph.input, *graph.output)} | {"": ""}
    known: dict[bytes, Sequence[str]] = {}
    nodes: list[onnx.NodeProto] = []
    initializers: list[TensorProto] = []

    def add_constant(name: str, tensor: TensorProto) -> None:
        tensor.ClearField("name")
        content = tensor.SerializeToString()
        if content not in known:
            tensor.name = f"c{len(initializers)}"
            known[content] = [tensor.name]
            initializers.append(tensor)
        names[name] = known[content][0]

    for tensor in graph.initializer:
        add_constant(tensor.name, tensor)
    for node in graph.node:
        outputs = list(node.output)
        is_result = outputs[0] in names
        if node.op_type == "Constant":
            add_constant(outputs[0], node.attribute[0].t)
        elif node.op_type == "Identity" and not is_result:
            names[outputs[0]] = names[node.input[0]]
        else:
            step = helper.make_node(
                node.op_type, [names[name] for name in node.input], [], domain=node.domain
            )
            step.attribute.extend(node.attribute)
            content = step.SerializeToString()
            if is_result or content not in known:
                step.output.extend(names.get(name, f"v{len(nodes)}.{i}") for i, name in enumerate(outputs))
                known[content] = step.output
                nodes.append(step)
            names.update(zip(outputs, known[content], strict=True))
    _replace(graph, nodes, initializers)


def _replace(graph: onnx.GraphProto, nodes: list[onnx.NodeProto], initializers: list[TensorProto]) -> None:
    graph.CopyFrom(helper.make_graph(nodes, "network", graph.input, graph.output, initializers))
