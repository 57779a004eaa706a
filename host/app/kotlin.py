"""The lines that give an app a configuration: Kotlin for LiteRT 2.2.0 or 1.4.0, and manifest entries."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace

from edgeagent.plan import Config, Plan
from edgehost.app.package import FOLDER, file_stem

_GROUP = "com.google.ai.edge.litert"
_LITERT = f"{_GROUP}:litert:2.2.0"
_CLASSIC = f"{_GROUP}:litert:1.4.0"
_CLASSIC_GPU = (f"{_GROUP}:litert-gpu:1.4.0", f"{_GROUP}:litert-gpu-api:1.4.0")
_SELECT_OPS = "org.tensorflow:tensorflow-lite-select-tf-ops:2.16.1"
_NEEDS_SELECT_OPS = "An app needs Google's select-ops library for this model's Flex operators."
_FLEX_STOOD_IN = "To check that library in place of edge's kernels, add --runtime classic --flex-library AAR."

# An app that targets Android 12 or later can load only the vendor's libraries that it declares.
_OPENCL = ("libOpenCL.so", "libOpenCL-car.so", "libOpenCL-pixel.so")
_NPU = ("libcdsprpc.so", "libedgetpu_litert.so", "libneuronusdk_adapter.mtk.so", "libneuron_adapter_mgvi.so")


@dataclass(frozen=True)
class AppCode:
    kotlin: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()  # For the manifest.
    remark: str | None = None

    @property
    def manifest(self) -> list[str]:
        return [
            f'<uses-native-library android:name="{name}" android:required="false" />'
            for name in self.libraries
        ]

    def __str__(self) -> str:
        blocks = (
            (f"In your app, with {' and '.join(self.dependencies)}:", self.kotlin),
            ("In its manifest, inside <application>:", self.manifest),
        )
        lines = [
            line for title, body in blocks if body for line in (title, *(f"    {text}" for text in body))
        ]
        return "\n".join([*lines, *filter(None, [self.remark])])


def app_code(
    plan: Plan, name: str, parts: Collection[str] = (), own_runtime: str | None = None, has_flex: bool = False
) -> AppCode:
    """For the deployment `name`, with the runtime `parts` that it uses. `own_runtime` names the user's AAR."""
    config = plan.parts[0].config
    if has_flex and (not plan.is_whole or config.kind in ("numpy", "external", "npu")):
        return AppCode(
            remark=f"{_NEEDS_SELECT_OPS} For an app, deploy with --backend cpu or gpu, and --no-repair."
        )
    remark = None
    if has_flex:
        is_as_in_app = config.is_classic and "flex" in parts
        remark = _NEEDS_SELECT_OPS if is_as_in_app else f"{_NEEDS_SELECT_OPS} {_FLEX_STOOD_IN}"
        config = replace(config, runtime="classic")  # Only the classic runtime takes that library.
    if not plan.is_whole:
        return AppCode(
            remark="An app cannot run this in parts, as edge does. For an app, deploy with --no-repair."
        )
    if config.kind == "numpy":
        return AppCode(remark="An app has no numpy backend. For an app, deploy with another --backend.")
    if config.kind == "external":
        return AppCode(remark="Kotlin cannot load a plug-in. Use its vendor's Delegate class, or the C API.")

    model = f"val file = File(context.filesDir, {_string(f'{FOLDER}/{file_stem(name)}.tflite')})"
    libraries: tuple[str, ...] = (
        _OPENCL if config.kind == "gpu" and config.options.get("api") != "opengl" else ()
    )
    if config.kind == "npu":
        libraries = _NPU
    dependencies: tuple[str, ...]
    # CompiledModel's Kotlin API can neither turn XNNPACK off nor take a delegate.
    if config.runtime == "classic" or config.kind in ("nnapi", "builtin"):
        lines = _interpreter(config, has_flex)
        dependencies = (_CLASSIC if config.runtime == "classic" or config.kind == "nnapi" else _LITERT,)
        dependencies += _CLASSIC_GPU if config.kind == "gpu" else ()
    else:
        lines, dependencies = _compiled_model(config), (_LITERT,)
    dependencies = (own_runtime,) if own_runtime else dependencies
    dependencies += (_SELECT_OPS,) if has_flex else ()
    return AppCode((model, *lines), dependencies, libraries, remark)


def _compiled_model(config: Config) -> list[str]:
    # The CPU takes the nodes that an accelerator leaves. Without it, such a model does not compile.
    accelerators = ", ".join(f"Accelerator.{kind}" for kind in dict.fromkeys([config.kind.upper(), "CPU"]))
    lines = [
        f"val options = CompiledModel.Options({accelerators})",
        f"options.cpuOptions = CompiledModel.CpuOptions(numThreads = {config.threads})",
    ]
    environment = ""
    if config.kind == "gpu":
        settings = [f"precision = CompiledModel.GpuOptions.Precision.{config.variant.upper()}"]
        if api := config.options.get("api"):
            settings.append(f"backend = CompiledModel.GpuOptions.Backend.{api.upper()}")
        lines.append(f"options.gpuOptions = CompiledModel.GpuOptions({', '.join(settings)})")
    if config.kind == "npu":
        environment = ", Environment.create(context, BuiltinNpuAcceleratorProvider(context))"
    return [*lines, f"val model = CompiledModel.create(file.path, options{environment})"]


def _interpreter(config: Config, has_flex: bool) -> list[str]:
    xnnpack = ".setUseXNNPACK(false)" if config.kind == "builtin" else ""
    lines = [f"val options = Interpreter.Options().setNumThreads({config.threads}){xnnpack}"]
    if has_flex:
        lines.append("options.addDelegate(FlexDelegate())")
    if config.kind == "gpu":
        settings = f".setPrecisionLossAllowed({_boolean(config.variant == 'fp16')})"
        if api := config.options.get("api"):
            settings += f".setForceBackend(GpuDelegateFactory.Options.GpuBackend.{api.upper()})"
        lines.append(f"options.addDelegate(GpuDelegate(GpuDelegateFactory.Options(){settings}))")
    if config.kind == "nnapi":
        settings = f".setAcceleratorName({_string(config.variant)})" if config.variant else ""
        settings += f".setUseNnapiCpu(false).setAllowFp16({_boolean(config.switch('fp16', default=False))})"
        lines.append(f"options.addDelegate(NnApiDelegate(NnApiDelegate.Options(){settings}))")
    return [*lines, "val interpreter = Interpreter(file, options)"]


def _boolean(value: bool) -> str:
    return str(value).lower()


def _string(text: str) -> str:
    """Kotlin's escapes are JSON's, less \\f, and a dollar sign starts a template."""
    return json.dumps(text.replace("\f", " ")).replace("$", "\\$")
