"""What writing any model as an ONNX graph takes: nodes, constants and 8-bit projections."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from kartoteka_core.encoder.base import Vectors
from kartoteka_core.encoder.manifest import Variant

CONTRIB = "com.microsoft"
TINY = np.float32(1e-6)


def variants() -> list[Variant]:
    """The variants that this processor computes correctly, fastest first.

    Without VNNI, x86 adds pairs of 8-bit products in 16 bits. Text overflows that too seldom for
    a few probes to show it, so the worst case is tried outright.
    """
    operands = {"a": np.full((16, 64), 255, np.uint8), "b": np.full((64, 16), 127, np.int8)}
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["sums"])],
        "overflow",
        [],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [16, 16])],
        [numpy_helper.from_array(value, name) for name, value in operands.items()],
    )
    session = onnxruntime.InferenceSession(
        _model(graph).SerializeToString(), providers=["CPUExecutionProvider"]
    )
    exact = (session.run(None, {})[0] == 255 * 127 * 64).all()
    return [Variant.INT8 if exact else Variant.INT7, Variant.FLOAT32]


class Writer:
    """`loudness` is the root mean square of each input channel of each projection, by its name."""

    _output: str

    def __init__(
        self,
        config: Mapping[str, Any],
        weights: Mapping[str, Vectors],
        loudness: Mapping[str, Vectors],
        variant: Variant,
    ) -> None:
        self._config, self._weights, self._loudness = config, weights, loudness
        self._variant = variant
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def save(self, path: Path) -> None:
        tokens = helper.make_tensor_value_info("tokens", TensorProto.INT64, [1, "length"])
        vector = helper.make_tensor_value_info(self._output, TensorProto.FLOAT, [1, "width"])
        graph = helper.make_graph(self._nodes, "encoder", [tokens], [vector], self._constants)
        # Weights in a file of their own are mapped, so only the tokens in use take memory.
        weights = path.with_suffix(".weights")
        weights.unlink(missing_ok=True)  # onnx appends
        onnx.save(_model(graph), path, save_as_external_data=True, location=weights.name)
        weights.chmod(path.stat().st_mode)  # onnx makes it private, but a cache can be shared

    def _smoothed(self, projection: str) -> tuple[Vectors, Vectors]:
        """A projection's weights, and the factors by which its input must be damped to suit them.

        The product is unchanged, but loud channels share their range with the weights
        (SmoothQuant). The factors fold into whatever makes the input, so they cost nothing.
        """
        weights = self._weights[f"{projection}.weight"]
        strength = np.sqrt(np.square(weights).mean(axis=0))
        damping = np.sqrt((strength + TINY) / (self._loudness[projection] + TINY))
        return weights / damping, damping

    def _project(self, x: str, weights: Vectors) -> str:
        if self._variant is Variant.FLOAT32:
            return self._op("MatMul", x, weights.T)
        whole, scales = quantised(weights, in_pairs=self._variant is Variant.INT7)
        return self._op("DynamicQuantizeMatMul", x, whole.T, scales.ravel(), domain=CONTRIB)

    def _look_up(self, table: Vectors) -> str:
        """The tokens' rows. The table is most of a model's size, so it is always kept in 8 bits."""
        whole, scales = quantised(table)
        rows = self._op("Cast", self._op("Gather", whole, "tokens"), to=TensorProto.FLOAT)
        return self._op("Mul", rows, self._op("Gather", scales, "tokens"))

    def _op(self, operator: str, *inputs: str | npt.ArrayLike, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is no name becomes a constant."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: npt.ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _model(graph: onnx.GraphProto) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(CONTRIB, 1)]
    return helper.make_model(graph, ir_version=11, opset_imports=opsets)


def quantised(rows: Vectors, *, in_pairs: bool = False) -> tuple[npt.NDArray[np.int8], Vectors]:
    """Whole numbers, and the scale of each row.

    `in_pairs` keeps the sum of two neighbours within 128, so that their products with any two
    bytes fit in 16 bits. That leaves each more range than halving it would.
    """
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    if in_pairs:
        sums = np.add.reduceat(rows, range(0, rows.shape[1], 2), axis=1)
        peaks = np.maximum(peaks, np.abs(sums).max(axis=1, keepdims=True))
    scales = np.maximum(peaks, TINY) / 127
    return np.rint(rows / scales).astype(np.int8), scales
