"""LiteRT's generated schema module, and the names of its operators and option tables."""

import importlib.util
from importlib.machinery import PathFinder
from typing import Any

CUSTOM_PREFIX = "CUSTOM:"


def _load_schema() -> Any:
    # Importing the package itself would load LiteRT's native library into this process.
    package = importlib.util.find_spec("ai_edge_litert")
    spec = package and PathFinder.find_spec("schema_py_generated", package.submodule_search_locations)
    if spec is None or spec.loader is None:
        raise ModuleNotFoundError("No module named 'ai_edge_litert'", name="ai_edge_litert")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def enum_names(enum: type) -> dict[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


def _union_classes(union: type) -> dict[int, Any]:
    return {number: getattr(schema, name + "T") for number, name in enum_names(union).items() if number}


schema = _load_schema()
OPERATOR_NAMES = enum_names(schema.BuiltinOperator)
OPTIONS = _union_classes(schema.BuiltinOptions)
OPTIONS_2 = _union_classes(schema.BuiltinOptions2)
QUANTIZATION_DETAILS = _union_classes(schema.QuantizationDetails)
