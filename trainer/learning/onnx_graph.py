"""Writing an ONNX graph node by node, which the built-in backbones do in place of needing PyTorch."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Of red, green and blue: what both built-in backbones were trained with.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
LARGEST_WEIGHT = 63  # with 127, processors without VNNI would overflow, and give other results
RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own fused operators


class GraphWriter:
    """Collects nodes and constants. Tensors are known by the names that its methods return."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def constant(self, values: np.ndarray) -> str:
        """Add a constant tensor."""
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return str(self._constants[-1].name)

    def node(self, operation: str, *inputs: str | np.ndarray, **attributes: object) -> str:
        """Add an operation with one output. An array among the inputs becomes a constant."""
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = f"{operation}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operation, names, [output], **attributes))  # type: ignore[arg-type]
        return output

    def finish(self, name: str, outputs: list[str]) -> bytes:
        """The file of a graph from "picture", uint8 (1, height, width, 4) BGRA, to float32 `outputs`."""
        picture = helper.make_tensor_value_info("picture", onnx.TensorProto.UINT8, [1, "height", "width", 4])
        results = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None) for output in outputs]
        graph = helper.make_graph(self._nodes, name, [picture], results, self._constants)
        domains = {"": 17} | {node.domain: 1 for node in self._nodes if node.domain}
        opsets = [helper.make_opsetid(*domain) for domain in domains.items()]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
