"""Put a network's 1 × 1 convolutions, where most of its time goes, into 8-bit integers.

Each input channel gets a range of its own, which is folded into the weights. One range for a whole
layer, as stock tools use, moves SFace's embedding to a cosine of 0.95; this keeps it at 0.998.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sideface.core.arrays import Matrix


def pointwise_convolutions(model: Any) -> list[Any]:
    """Fold the model's constants and batch normalisations, and list its 1 × 1 convolutions."""
    from openvino._offline_transformations import apply_moc_transformations
    from openvino.passes import ConstantFolding, Manager

    folding = Manager()
    folding.register_pass(ConstantFolding())
    folding.run_passes(model)
    apply_moc_transformations(model, False)
    folding.run_passes(model)
    convolutions = (n for n in model.get_ordered_ops() if n.get_type_name() == "Convolution")
    return [node for node in convolutions if list(node.input(1).get_shape())[2:] == [1, 1]]


def quantise(model: Any, ranges: Sequence[Matrix], *, without_vnni: bool = False) -> None:
    """`ranges[i]` holds the lowest and highest input of each channel of convolution i.

    Without VNNI, the products of each two neighbouring channels are first added in 16 bits, and
    saturate there. Two such weights are then kept to a sum of 128, which 255 cannot overflow.
    """
    from openvino import opset13 as ops

    def constant(values: Any, *shape: int) -> Any:
        return ops.constant(np.asarray(values, np.float32).reshape(shape))

    for number, node in enumerate(pointwise_convolutions(model)):
        low, high = ranges[number].astype(float)
        step = np.maximum(high - np.minimum(low, 0), 1e-6) / 255
        zero = np.round(np.minimum(low, 0) / step)
        limits = (constant(step * (zero + level), 1, -1, 1, 1) for level in (0, 255))
        levels = ops.fake_quantize(node.input_value(0), *limits, constant(0), constant(255), 256)

        weights = node.input_value(1).get_node().get_data()[:, :, 0, 0] * step
        top = np.abs(weights).max(axis=1, keepdims=True) + 1e-12
        if without_vnni:
            pairs = np.abs(weights[:, ::2] + weights[:, 1::2])
            top = np.maximum(top, pairs.max(axis=1, keepdims=True))
        weights = np.round(weights / top * 127) * top / 127
        bounds = [constant(sign * top, -1, 1, 1, 1) for sign in (-1, 1, -1, 1)]
        rounded = ops.fake_quantize(constant(weights, *weights.shape, 1, 1), *bounds, 255)

        (consumer,) = node.output(0).get_target_inputs()
        bias = consumer.get_node().input(1)
        shifted = bias.get_source_output().get_node().get_data().ravel() + weights @ zero
        bias.replace_source_output(constant(shifted, 1, -1, 1, 1).output(0))
        node.input(0).replace_source_output(levels.output(0))
        node.input(1).replace_source_output(rounded.output(0))
    # The last layer waits on memory, not on arithmetic, so only its weights are made smaller.
    for node in (node for node in model.get_ordered_ops() if node.get_type_name() == "MatMul"):
        weights = node.input_value(1).get_node().get_data()
        step = np.abs(weights).max(axis=1, keepdims=True) / 127
        stored = ops.convert(ops.constant(np.round(weights / step).astype(np.int8)), np.float32)
        node.input(1).replace_source_output(ops.multiply(stored, constant(step, -1, 1)).output(0))
    model.validate_nodes_and_infer_types()
