import numpy as np
import pytest
import soundfile
from PIL import Image

from edgeagent.arrays import to_array
from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Quantization, SignatureDef, Subgraph, Tensor
from edgeagent.model.write import write_model
from edgehost.inputs.reader import InputReader
from edgehost.options import Options
from support import corpus

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
PICTURE = Tensor("picture", "uint8", (1, 4, 6, 3))
FLOAT_PICTURE = Tensor("picture", "float32", (1, 4, 6, 3))
WAVE = Tensor("wave", "float32", (1, 800))


def reader_for(tensors, inputs, **options):
    indices = tuple(range(len(tensors)))
    aliases = {f"alias{index}": index for index in indices}
    model = write_model(Model([Subgraph(tensors, [], indices, indices)], [SignatureDef("s", 0, aliases, {})]))
    return InputReader(model, model.signature(), Options(inputs=inputs, **options))


def read(tensor, inputs, **options):
    (sample,) = reader_for([tensor], inputs, **options)
    return to_array(sample.values[0])


@pytest.fixture
def png(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "clean.png")
    return tmp_path / "clean.png"


def test_a_rotated_photo_is_read_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "PHOTO.PNG", exif=exif)
    np.testing.assert_array_equal(read(PICTURE, tmp_path)[0], PIXELS)


@pytest.mark.parametrize("mode", ["L", "LA", "RGBA", "P", "I;16"])
def test_other_colour_modes_give_the_same_picture(tmp_path, mode):
    grey = PIXELS[..., 0]
    image = (
        Image.fromarray(grey.astype(np.uint16) * 257)
        if mode == "I;16"
        else Image.fromarray(grey).convert(mode)
    )
    image.save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(PICTURE, tmp_path)[0], np.stack([grey] * 3, -1))


@pytest.mark.parametrize(
    ("normalize", "expected"),
    [
        ("0..1", PIXELS / 255),
        ("-1..1", PIXELS / 127.5 - 1),
        ("imagenet", (PIXELS / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)),
        ("1,2,3/2", (PIXELS - np.array([1, 2, 3])) / 2),
    ],
)
def test_normalisation(png, normalize, expected):
    np.testing.assert_allclose(read(FLOAT_PICTURE, png, normalize=normalize)[0], expected, atol=1e-5)


def test_channels_first_and_blue_first(png):
    got = read(Tensor("x", "uint8", (1, 3, 4, 6)), png, bgr=True)
    np.testing.assert_array_equal(got[0], PIXELS[..., ::-1].transpose(2, 0, 1))


def test_letterboxing_pads_and_does_not_stretch(png):
    got = read(Tensor("x", "uint8", (1, 6, 6, 3)), png, fit="letterbox")
    np.testing.assert_array_equal(got[0], np.pad(PIXELS, ((1, 1), (0, 0), (0, 0))))


@pytest.mark.parametrize(
    ("tensor", "advice"),
    [
        (FLOAT_PICTURE, "--normalize"),
        (Tensor("x", "int8", (1, 4, 6, 3), quantization=Quantization((0.0187,), (-14,))), "--normalize"),
        (Tensor("x", "uint8", (1, 3, 8, 3)), "--layout"),
        (Tensor("x", "float32", (1, 8, 8, 4)), "--preprocess"),
    ],
)
def test_what_cannot_be_known_is_asked_for(png, tensor, advice):
    with pytest.raises(InputError, match=advice):
        read(tensor, png)


def test_metadata_gives_the_normalisation():
    model = ModelFile.open(corpus.model("mobilenet_v1_0.25_224_1_metadata_1"))
    path = corpus.path("samples/burger.jpg")
    (sample,) = InputReader(model, model.signature(), Options(inputs=path))
    expected = np.asarray(Image.open(path).convert("RGB").resize((224, 224), Image.BILINEAR)) / 127.5 - 1
    np.testing.assert_allclose(to_array(sample.values[0])[0], expected, atol=1e-6)


def tone(rate, seconds):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


def test_stereo_at_another_rate_gives_the_same_wave(tmp_path):
    soundfile.write(tmp_path / "A.WAV", np.stack([tone(44100, 0.2)] * 2, -1), 44100, "PCM_24")
    np.testing.assert_allclose(
        read(WAVE, tmp_path, sample_rate=8000)[0, 50:], tone(8000, 0.1)[50:], atol=2e-3
    )
    with pytest.raises(InputError, match="--sample-rate"):
        read(WAVE, tmp_path)


@pytest.mark.parametrize(
    ("frames", "hop"), [(10, 800), (800, 800), (801, 800), (2000, 300), (200_000, 70_000)]
)
def test_windows_cover_the_clip(tmp_path, frames, hop):
    wave = np.random.default_rng(0).uniform(-1, 1, frames).astype(np.float32)
    soundfile.write(tmp_path / "clip.wav", wave, 8000, "FLOAT")
    samples = list(reader_for([WAVE], tmp_path, sample_rate=8000, hop=hop))
    starts = [start for start in range(0, frames, hop) if start == 0 or start - hop + 800 < frames]
    assert [(sample.name, sample.continues) for sample in samples] == [
        (f"clip.{number:04}", number > 0) for number in range(len(starts))
    ]
    for sample, start in zip(samples, starts, strict=True):
        np.testing.assert_array_equal(
            to_array(sample.values[0])[0], np.pad(wave, (0, 800))[start : start + 800]
        )


def test_a_folder_is_read_in_order_and_stray_files_are_named(tmp_path):
    for name in ("frame10.npy", "frame2.npy"):
        np.save(tmp_path / name, PIXELS)
    (tmp_path / "frame3.raw").write_bytes(PIXELS.tobytes())
    for name in ("notes.txt", ".DS_Store", "._frame2.npy", "Thumbs.db"):
        (tmp_path / name).write_text("stray")
    reader = reader_for([PICTURE], tmp_path)
    assert [(sample.name, bytes(sample.values[0].data)) for sample in reader] == [
        (name, PIXELS.tobytes()) for name in ("frame2", "frame3", "frame10")
    ]
    assert reader.notes == [f"Passed over in {tmp_path}, as no inputs: notes.txt."]


def test_tensor_names_and_signature_names_both_work(tmp_path):
    tensors = [Tensor("a:0", "float32", (2,)), Tensor("b:0", "int32", (1,))]
    np.savez(tmp_path / "s.npz", **{"alias1": [7], "a:0": [1.0, 2.0]})
    (sample,) = reader_for(tensors, tmp_path)
    assert [(value.dtype, to_array(value).tolist()) for value in sample.values] == [
        ("float32", [1, 2]),
        ("int32", [7]),
    ]
    with pytest.raises(InputError, match="lacks 'b:0' or 'alias1'"):
        list(reader_for(tensors, {"a:0": [1, 2]}))


QUANTIZED = Tensor("q", "int8", (2,), quantization=Quantization((0.5,), (-10,)))


def test_floats_are_quantized_and_integers_are_not():
    assert read(QUANTIZED, np.array([1.0, -2.0])).tolist() == [-8, -14]
    assert read(QUANTIZED, np.array([1, -2])).tolist() == [1, -2]


@pytest.mark.parametrize(
    ("tensor", "array", "cause"),
    [
        (QUANTIZED, [0.0, 255.0], "stands for -59 to 68.5"),
        (QUANTIZED, np.array([0, 200], np.uint8), "do not fit"),
        (Tensor("i", "int32", (2,)), [0.5, 1.0], "do not fit"),
        (Tensor("f", "float32", (2,)), ["a", "b"], "holds text"),
        (PICTURE, PIXELS.transpose(1, 0, 2), r"shape \[6, 4, 3\] does not fit"),
    ],
)
def test_an_array_is_never_changed_to_fit(tensor, array, cause):
    with pytest.raises(InputError, match=cause):
        read(tensor, np.array(array))


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.jpg", "a.raw", "a.csv"])
@pytest.mark.parametrize("content", [b"", b"not what its name says"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read(PICTURE, tmp_path / name)


def test_the_users_own_preprocessing(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def load(path):\n    return [float(x) for x in path.read_text().split()]\n"
    )
    (tmp_path / "row.txt").write_text("1 2")
    tensor, preprocess = Tensor("x", "float32", (1, 2)), f"{tmp_path}/mine.py:load"
    assert read(tensor, tmp_path / "row.txt", preprocess=preprocess).tolist() == [[1, 2]]
    with pytest.raises(InputError, match=r"ValueError.*mine\.py, line 2"):
        read(tensor, tmp_path / "mine.py", preprocess=preprocess)
