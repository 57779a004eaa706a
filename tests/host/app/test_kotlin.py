import pytest

from edgeagent.plan import Config, Part, Plan
from edgehost.app import app_code


def code_for(config, *parts):
    return app_code(Plan("", (Part(config),)), "m", parts)


@pytest.mark.parametrize(
    ("config", "fragments", "dependency"),
    [
        (Config("cpu", 4), ["Options(Accelerator.CPU)", "numThreads = 4"], "litert:2.2.0"),
        (Config("builtin"), ["setUseXNNPACK(false)"], "litert:2.2.0"),
        (Config("gpu:fp32"), ["Options(Accelerator.GPU, Accelerator.CPU)", "Precision.FP32"], "litert:2.2.0"),
        (Config("gpu:fp16", options={"api": "opengl"}), ["Precision.FP16", "Backend.OPENGL"], "litert:2.2.0"),
        (Config("npu"), ["Accelerator.NPU", "BuiltinNpuAcceleratorProvider"], "litert:2.2.0"),
        (Config("cpu", 2, "classic"), ["setNumThreads(2)", "Interpreter(file, options)"], "litert:1.4.0"),
        (Config("gpu:fp32", 1, "classic"), ["setPrecisionLossAllowed(false)"], "litert-gpu:1.4.0"),
        (
            Config("gpu:fp16", 1, "classic", {"api": "opencl"}),
            ["Allowed(true)", "GpuBackend.OPENCL"],
            "litert-gpu:1.4.0",
        ),
        (
            Config('nnapi:a"$b', options={"fp16": "true"}),
            [r'Name("a\"\$b")', "setAllowFp16(true)"],
            "litert:1.4.0",
        ),
    ],
)
def test_the_code_sets_what_was_verified(config, fragments, dependency):
    text = str(code_for(config))
    assert [fragment for fragment in [*fragments, dependency] if fragment not in text] == []


def test_only_opencl_and_the_npu_need_the_manifest():
    assert 'android:name="libOpenCL.so"' in str(code_for(Config("gpu:fp16")))
    assert code_for(Config("npu")).manifest
    assert not code_for(Config("gpu:fp16", options={"api": "opengl"})).manifest
    assert not code_for(Config("cpu")).manifest


def test_flex_is_added_before_the_accelerator():
    text = str(
        app_code(Plan("", (Part(Config("gpu:fp32", runtime="classic")),)), "m", ["flex"], has_flex=True)
    )
    assert text.index("FlexDelegate()") < text.index("GpuDelegate(")


def test_no_code_is_given_for_what_an_app_cannot_do():
    mixed = app_code(Plan("", (Part(Config("gpu:fp16")), Part(Config("cpu"), (3,)))), "m")
    for code in (mixed, code_for(Config("numpy")), code_for(Config("external:x.so"))):
        assert not code.kotlin and code.remark
