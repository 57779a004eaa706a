"""Every struct and prototype of the binding, against LiteRT's own headers."""

import ctypes
import os
import subprocess
from pathlib import Path

import pytest

from edgeagent.delegates import tflite
from edgeagent.delegates.classic import api, gpu, nnapi, plugin, profiler, xnnpack
from edgeemulator.drivers.build import SOURCES

pytestmark = pytest.mark.optin

HEADERS = (
    "core/c/c_api_experimental.h",
    "delegates/external/external_delegate_interface.h",
    "delegates/gpu/delegate_options.h",
    "delegates/nnapi/nnapi_delegate_c_api.h",
    "delegates/xnnpack/xnnpack_delegate.h",
    "profiling/telemetry/c/profiler.h",
    "delegates/gpu/delegate.h",
)
PADDED = {
    "TfLiteXNNPackDelegateOptions": xnnpack.Options,
    "TfLiteNnapiDelegateOptions": nnapi.Options,
    "TfLiteGpuDelegateOptionsV2": gpu.Options,
}
WHOLE = {
    "TfLiteTensor": tflite.Tensor,
    "TfLiteDelegate": tflite.Delegate,
    "TfLiteTelemetryProfilerStruct": profiler.Callbacks,
}
LEADING = {
    "TfLiteContext": tflite.Context,
    "TfLiteNode": tflite.Node,
    "TfLiteRegistration": tflite.Registration,
    "TfLiteDelegateParams": tflite.DelegateParams,
    "TfLiteOpaqueDelegateParams": tflite.OpaqueDelegateParams,
}
NESTED = {"scale": "params.scale", "zero_point": "params.zero_point"}
STAND_IN_FIELDS = {
    "Tensor": ("type", "data", "dims"),
    "Node": ("inputs", "outputs", "user_data", "builtin_data"),
    "Registration": ("init", "free", "invoke", "builtin_code", "custom_name", "version", "inplace_operator"),
    "Context": ("GetExecutionPlan", "tensors", "ReportError", "ReplaceNodeSubsetsWithDelegateKernels"),
    "Delegate": ("Prepare", "flags", "opaque_delegate_builder"),
}
# Spells a function's type as the width of its result and of each argument: 0 for void, -1 for a struct.
WIDTHS = """
template <class T> constexpr int width() {
    if constexpr (std::is_void_v<T>) return 0; else return std::is_class_v<T> ? -1 : sizeof(T);
}
template <class R, class... A> auto widths(R (*)(A...)) -> std::integer_sequence<int, width<R>(), width<A>()...>;
"""


def width(kind):
    return 0 if kind is None else -1 if issubclass(kind, ctypes.Structure) else ctypes.sizeof(kind)


def same_widths(function, kinds):
    expected = ", ".join(str(width(kind)) for kind in kinds)
    return f"std::is_same_v<decltype(widths({function})), std::integer_sequence<int, {expected}>>"


def claims():
    for name, struct in (PADDED | WHOLE | LEADING).items():
        for field, kind in struct._fields_:
            if field != "later_fields":
                place, member = getattr(struct, field), NESTED.get(field, field)
                yield f"offsetof({name}, {member}) == {place.offset} && sizeof({name}().{member}) == {place.size}"
            if hasattr(kind, "_argtypes_"):
                yield same_widths(f"{name}().{field}", (kind._restype_, *kind._argtypes_))
        if name not in LEADING:
            yield f"sizeof({name}) {'<=' if name in PADDED else '=='} {ctypes.sizeof(struct)}"
    for prefix, module in [
        *(("TfLite", found) for found in (api, gpu, nnapi, xnnpack)),
        ("tflite_plugin_", plugin),
    ]:
        for name, kinds in module.PROTOTYPES.items():
            yield same_widths(prefix + name, kinds)
    for name, fields in STAND_IN_FIELDS.items():
        for field in fields:
            yield f"offsetof(TfLite{name}, {field}) == offsetof(standin::{name}, {field})"
    for name in ("Tensor", "Registration"):
        yield f"sizeof(TfLite{name}) == sizeof(standin::{name})"


def test_the_binding_agrees_with_the_headers(tmp_path):
    """EDGE_LITERT_SOURCES lists checkouts of LiteRT, separated as in PATH."""
    if not os.environ.get("EDGE_LITERT_SOURCES"):
        pytest.skip("EDGE_LITERT_SOURCES is not set")
    lines = [f"#include <{name}>" for name in ("cstddef", "cstdint", "type_traits", "utility")]
    lines += [f'#include "tflite/{header}"' for header in HEADERS]
    lines += ["namespace standin {", f'#include "{SOURCES / "add_delegate.h"}"', "}", WIDTHS]
    lines += [f"static_assert({claim});" for claim in claims()]
    source = tmp_path / "check.cc"
    source.write_text("\n".join(lines))
    for checkout in map(Path, os.environ["EDGE_LITERT_SOURCES"].split(os.pathsep)):
        command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{checkout}", source]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
