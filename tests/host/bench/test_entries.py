from dataclasses import fields

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgehost.bench.benchmark_model import translate
from edgehost.bench.entries import by_shape, entries_of
from edgehost.options import Options

SWEEP = """
models = ["a.tflite"]
backend = ["cpu", "gpu"]
threads = [1, 4]
max-p90 = 33

[[model]]
path = "sub/b.tflite"
threads = 2
inputs = "photos"
input_shape = [[1, 8], [4, 8]]
"""


def read(tmp_path, text, encoding="utf-8", **given):
    (tmp_path / "sweep.toml").write_bytes(text.encode(encoding))
    return entries_of([tmp_path / "sweep.toml"], given)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_models_own_options_win_over_the_files_and_flags_over_both(tmp_path, encoding):
    first, second = read(tmp_path, SWEEP, encoding, backend="builtin")
    assert (first.model, second.model) == (tmp_path / "a.tflite", tmp_path / "sub/b.tflite")
    assert first.options == Options(backend="builtin", threads="1,4", max_p90=33)
    assert (second.options.threads, second.options.inputs) == ("2", str(tmp_path / "photos"))
    assert [options.input_shape for options in by_shape(second.options)] == [("1,8",), ("4,8",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no model"),
        ("models = [a.tflite]", "not valid TOML.*line 1"),
        ('models = ["a"]\nthread = 2', "Did you mean 'threads'"),
        ('models = ["a"]\nruns = "many"', "runs is 'many'. Give a whole number"),
        ('models = ["a"]\nsustain = "5 days"', "--sustain is '5 days'"),
        ('models = ["a"]\nbackend = ""', "backend is empty"),
        ('models = ["a"]\ndevices = ["local"]', "Give --device on the command line"),
        ("[[model]]\nthreads = 2", "needs a path"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2_000_000, "over 1 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(InputError, match=f"sweep.toml: .*{message}"):
        read(tmp_path, text)


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from(["model", *(field.name for field in fields(Options))]),
    st.sampled_from(
        ["1", "-1", "nan", "true", '""', '"x"', '"\\u0000"', "[]", "[[]]", "[1, 'a']", "{a=1}", "1979-05-27"]
    ),
)
def test_any_value_is_taken_or_refused_clearly(tmp_path, key, value):
    try:
        entries = read(tmp_path, f'models = ["a"]\n{key} = {value}')
    except InputError as error:
        assert "sweep.toml" in str(error)
    else:
        assert by_shape(entries[0].options)


def test_inputs_change_shape_together():
    shapes = ["ids=1,8", "mask=1,8", "ids=1,64", "mask=1,64", "mode=1"]
    assert [options.input_shape for options in by_shape(Options(input_shape=shapes))] == [
        ("ids=1,8", "mask=1,8", "mode=1"),
        ("ids=1,64", "mask=1,64", "mode=1"),
    ]
    with pytest.raises(InputError, match="3 shapes"):
        by_shape(Options(input_shape=[*shapes, "ids=1,128"]))


@pytest.mark.parametrize(
    ("name", "given", "seconds"), [("sustain", "5m", 300), ("max_p90", 33, 0.033), ("max_init", "1.5 s", 1.5)]
)
def test_times_have_units(name, given, seconds):
    assert Options(**{name: given}).duration_s(name) == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--num_threads=-1 --num_runs 9", {"backend": ["cpu"], "runs": 9}),
        ("--use_gpu --gpu_backend=gl", {"backend": ["gpu:fp16"], "gpu_api": "opengl"}),
        ("--use_gpu=true --gpu_precision_loss_allowed=false", {"backend": ["gpu:fp32"]}),
        ("--use_gpu=false --use_xnnpack=0", {"backend": ["builtin"]}),
        (
            "--use_nnapi=true --nnapi_accelerator_name=dsp --nnapi_allow_fp16=true",
            {"backend": ["nnapi:dsp"], "delegate_option": ["fp16=true"]},
        ),
        (
            "--external_delegate_path=a.so --external_delegate_options=a:1;b:c:d",
            {"backend": ["external:a.so"], "delegate_option": ["a=1", "b=c:d"]},
        ),
        (
            "--input_layer=a,b --input_layer_shape=1,2:3,4 --enable_op_profiling=true",
            {"backend": ["cpu"], "input_shape": ["a=1,2", "b=3,4"], "profile": True},
        ),
    ],
)
def test_benchmark_models_flags(flags, options):
    translation = translate(["--graph=m.tflite", *flags.split()])
    assert (translation.models, translation.options) == (["m.tflite"], options)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--thread=2", "Did you mean '--threads'"),
        ("--use_gpu=maybe", "true or false"),
        ("--num_runs=x", "a number"),
    ],
)
def test_a_mistyped_flag_is_refused(flag, message):
    with pytest.raises(InputError, match=message):
        translate([flag], ["--threads"])
