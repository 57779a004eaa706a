"""The methods of `tf.lite.Interpreter`, with its exceptions, for a model that runs here or on a device."""

import enum
import os
import weakref
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from edgeagent.arrays import to_array, to_value
from edgeagent.interpreter.details import Catalogue, Details, scalar_type
from edgeagent.interpreter.session import Session
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import SignatureDef
from edgeagent.values import Bytes

PathLike = str | os.PathLike[str]

# Switches of LiteRT's own delegation, which change no result. They are accepted so that scripts run unchanged.
_IGNORED_KEYWORDS = {
    "experimental_compress_quantization_zero_points",
    "experimental_default_delegate_latest_features",
    "experimental_disable_delegate_clustering",
    "experimental_disable_delegate_node_fusion",
    "experimental_force_delegate_node_profiling",
}


class OpResolverType(enum.Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class BaseInterpreter:
    """Subclasses differ only in the session that they start."""

    def __init__(self, file: ModelFile, session: Session) -> None:
        self._file = file
        self._catalogue = Catalogue(file)
        self._signatures = {definition.key: definition for definition in file.signature_defs}
        self._loans: list[tuple[int, np.ndarray, weakref.ref[_Loan]]] = []
        self._use(session)

    def _use(self, session: Session) -> None:
        self._session = session
        self._main = session.entry(0)

    def allocate_tensors(self) -> None:
        self._end_loans()
        self._main.allocate()

    def get_input_details(self) -> list[Details]:
        return [self._get_tensor_details(index, 0) for index in self._catalogue.inputs[0]]

    def get_output_details(self) -> list[Details]:
        return [self._get_tensor_details(index, 0) for index in self._catalogue.outputs[0]]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        count = self._catalogue.tensor_count(subgraph_index)
        return [self._get_tensor_details(index, subgraph_index) for index in range(count)]

    def num_subgraphs(self) -> int:
        return self._catalogue.subgraph_count

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """With `strict`, only axes that are -1 in the tensor's `shape_signature` may change."""
        self._resize(0, int(input_index), tensor_size, strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._set_tensor(0, int(tensor_index), value)

    def invoke(self) -> None:
        if self._loans:
            self._end_loans()
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of the tensor's value."""
        index = int(tensor_index)
        tensor = self._catalogue.tensor(subgraph_index, index)
        array = self._lent(index) if subgraph_index == 0 else None
        if array is None:
            array = self._session.entry(subgraph_index).read(index)
        if array.dtype.hasobject:
            return array.copy()
        return array.astype(scalar_type(tensor))[()]

    def tensor(self, tensor_index: int) -> Callable[[], np.ndarray]:
        """A function that gives a view of the tensor. No view may be held across `invoke` or a resize."""
        return lambda: self._lend(int(tensor_index))

    def reset_all_variables(self) -> None:
        self._session.reset_variables()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": sorted(definition.inputs), "outputs": sorted(definition.outputs)}
            for key, definition in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        if signature_key is None:
            if len(self._signatures) != 1:
                raise ValueError(
                    f"SignatureDef signature_key is None and model has {len(self._signatures)} Signatures. "
                    "None is only allowed when the model has 1 SignatureDef"
                )
            (signature_key,) = self._signatures
        if signature_key not in self._signatures:
            raise ValueError(f'Invalid signature_key provided: "{signature_key}".')
        return SignatureRunner(self, self._signatures[signature_key])

    def close(self) -> None:
        """Free the backend now, and not only when the interpreter is collected."""
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Scripts use these three private methods of LiteRT's, for want of public ones.

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        index = int(tensor_index)
        self._catalogue.tensor(subgraph_index, index)
        shape = self._session.entry(subgraph_index).shape(index)
        return self._catalogue.tensor_details(subgraph_index, index, shape)

    def _get_ops_details(self) -> list[Details]:
        return self._catalogue.operator_details()

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {
                "inputs": dict(sorted(found.inputs.items())),
                "outputs": dict(sorted(found.outputs.items())),
            }
            for key, found in self._signatures.items()
        }

    def _resize(self, subgraph: int, index: int, size: ArrayLike, strict: bool) -> None:
        self._end_loans()
        lengths = np.array(size, np.int32)
        if lengths.ndim != 1:
            raise ValueError(f"Shape should be 1D instead of {lengths.ndim}.")
        shape = tuple(lengths.tolist())
        if not 0 <= index < self._catalogue.tensor_count(subgraph):
            raise RuntimeError(f"Cannot resize tensor {index}: the model has no such tensor.")
        if min(shape, default=0) < 0:
            raise RuntimeError(
                f"Cannot resize tensor {index} to {list(shape)}: give each axis its real length."
            )
        entry = self._session.entry(subgraph)
        if strict:
            _check_strictly(
                index, self._catalogue.tensor(subgraph, index).shape_signature or entry.shape(index), shape
            )
        # Many scripts resize their outputs too, which LiteRT allows and then overrules.
        if index in self._catalogue.inputs[subgraph]:
            entry.resize(index, shape)

    def _set_tensor(self, subgraph: int, index: int, value: ArrayLike) -> None:
        tensor, entry = self._catalogue.tensor(subgraph, index), self._session.entry(subgraph)
        array = np.asarray(value)
        is_text = array.dtype.kind in "OSU"
        if (np.bytes_ if is_text else array.dtype.newbyteorder("=")) != scalar_type(tensor):
            given = "STRING" if is_text else array.dtype.name.upper()
            raise ValueError(
                f"Cannot set tensor: Got value of type {given} but expected type {tensor.dtype.upper()} "
                f"for input {index}, name: {tensor.name} "
            )
        if array.shape != (shape := entry.shape(index)):
            raise _mismatch(index, array.shape, shape)
        entry.write(index, to_array(to_value(array)) if is_text else array)
        if subgraph == 0 and (lent := self._lent(index)) is not None:
            lent[...] = entry.read(index)

    def _lend(self, index: int) -> np.ndarray:
        """Views are of a copy, which is written back, so none can outlive a backend's memory."""
        array = self._lent(index)
        if array is None:
            array = np.array(self.get_tensor(index))
        self._loans = [loan for loan in self._loans if loan[0] != index or loan[2]()]
        loan = _Loan(array)
        self._loans.append((index, array, weakref.ref(loan)))
        return np.asarray(loan)

    def _lent(self, index: int) -> np.ndarray | None:
        return next((array for lent, array, _ in self._loans if lent == index), None)

    def _end_loans(self) -> None:
        if any(loan() for _, _, loan in self._loans):
            raise RuntimeError(
                "There is at least 1 reference to internal data in the interpreter in the form of a numpy "
                "array or slice. Hold only the function that tensor() returns, or use get_tensor()."
            )
        loans, self._loans = self._loans, []
        for index, array in {index: array for index, array, _ in loans}.items():
            if index in self._catalogue.inputs[0] or self._catalogue.tensor(0, index).is_variable:
                self._main.write(index, array)


class _Loan:
    """The base of a lent view and of all its slices, so that it lives exactly as long as any of them."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.__array_interface__ = array.__array_interface__


class SignatureRunner:
    """Call it with a signature's inputs by name. They take the arrays' shapes."""

    def __init__(self, interpreter: BaseInterpreter, definition: SignatureDef) -> None:
        self._interpreter = interpreter
        self._subgraph = definition.subgraph
        self._inputs = dict(sorted(definition.inputs.items()))
        self._outputs = dict(sorted(definition.outputs.items()))

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, Any]:
        if len(inputs) != len(self._inputs):
            raise ValueError(
                "Invalid number of inputs provided for running a SignatureDef, "
                f"expected {len(self._inputs)} vs provided {len(inputs)}"
            )
        for name in inputs.keys() - self._inputs.keys():
            raise ValueError(f"Invalid Input name ({name}) for SignatureDef")
        interpreter, subgraph = self._interpreter, self._subgraph
        entry = interpreter._session.entry(subgraph)
        for name, value in inputs.items():
            interpreter._resize(subgraph, self._inputs[name], np.shape(value), strict=False)
        entry.allocate()
        for name, value in inputs.items():
            interpreter._set_tensor(subgraph, self._inputs[name], value)
        entry.invoke()
        return {name: interpreter.get_tensor(index, subgraph) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._details(self._outputs)

    def _details(self, indices: dict[str, int]) -> dict[str, Details]:
        return {name: self._interpreter._get_tensor_details(i, self._subgraph) for name, i in indices.items()}


def load_model(
    model_path: PathLike | None, model_content: Bytes | None, opener: Callable[[Any], ModelFile]
) -> ModelFile:
    if model_path and model_content:
        raise ValueError("Can't both provide `model_path` and `model_content`")
    if not model_path and not model_content:
        raise ValueError("`model_path` or `model_content` must be specified.")
    file = ModelFile(model_content) if model_content else opener(model_path)
    file.check_whole()
    return file


def default_backend(resolver: Any) -> str:
    """The backend that an `experimental_op_resolver_type`, ours or LiteRT's, stands for."""
    name = getattr(resolver, "name", None)
    if name not in OpResolverType.__members__:
        raise ValueError(f"Unrecognized passed in op resolver type: {resolver}")
    return "cpu" if name in ("AUTO", "BUILTIN") else "builtin"


def thread_count(num_threads: int | None) -> int:
    if num_threads is not None and not isinstance(num_threads, int):
        raise ValueError("type of num_threads should be int")
    if num_threads is not None and num_threads < 1:
        raise ValueError("num_threads should >= 1")
    return num_threads or 1


def other_keywords(keywords: dict[str, Any]) -> dict[str, Any]:
    """The keywords that are not among LiteRT's switches."""
    return {name: value for name, value in keywords.items() if name not in _IGNORED_KEYWORDS}


def _check_strictly(index: int, signature: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if len(signature) != len(shape):
        raise RuntimeError(
            f"A strict resize cannot give tensor {index} {len(shape)} axes for its {len(signature)}."
        )
    for axis, (allowed, length) in enumerate(zip(signature, shape, strict=True)):
        if allowed not in (-1, length):
            raise RuntimeError(
                f"Attempting to resize dimension {axis} of tensor {index} with value {allowed} to {length}. "
                "A strict resize changes only the dimensions that are -1."
            )


def _mismatch(index: int, given: tuple[int, ...], expected: tuple[int, ...]) -> ValueError:
    if len(given) != len(expected):
        cause = f"Got {len(given)} but expected {len(expected)} for input {index}"
    else:
        axis = next(axis for axis in range(len(given)) if given[axis] != expected[axis])
        cause = f"Got {given[axis]} but expected {expected[axis]} for dimension {axis} of input {index}"
    return ValueError(f"Cannot set tensor: Dimension mismatch. {cause}.")
