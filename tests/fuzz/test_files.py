"""Files that once ended in a traceback or an allocation without bound, and a short run of each harness."""

import io
import random
import struct
import tracemalloc
import zipfile

import pytest

from edgeagent.errors import ModelError
from edgeagent.model.file import ModelFile
from edgeagent.model.write import write_model
from edgehost.savedmodel.checkpoint.slices import piece_key
from support.fuzzing import checkpoint, model, results
from support.models import dense_model

SMALL_BYTES = 8 << 20


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < SMALL_BYTES


@pytest.mark.parametrize(("harness", "count"), [(model, 500), (checkpoint, 500), (results, 60)])
def test_damaged_seeds_give_only_errors_of_our_own(harness, count, tmp_path):
    target, numbers = harness.Target(tmp_path), random.Random(0)
    seeds = target.seeds()
    for _ in range(count):
        data = bytearray(numbers.choice(seeds))
        for _ in range(3):
            data[numbers.randrange(1, len(data))] = numbers.randrange(256)
        target.run(bytes(data))


def test_the_checkpoint_seed_is_sound(tmp_path):
    index = checkpoint.table(checkpoint.block(checkpoint.sound_entries()))
    bundle = checkpoint.Target(tmp_path).open(index)
    assert bundle["sliced"].tolist() == bundle["matrix"].ravel().tolist() == [0, 1, 2, 3, 4, 5]
    assert bundle["text"].tolist() == [b"ab"]


def with_attachment(content, method):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        writer.writestr("labels.txt", content)
    return bytearray(bytes(write_model(dense_model()).data) + archive.getvalue())


def test_an_attachment_before_the_start_of_the_file():
    data = with_attachment(b"one", zipfile.ZIP_STORED)
    struct.pack_into("<I", data, len(data) - 6, 2**20)  # Where the archive's directory claims to be.
    with pytest.raises(ModelError, match="damaged attached files"):
        ModelFile(data).attachments()


@pytest.fixture(params=[zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def understated(request):
    data = with_attachment(bytes(2 * SMALL_BYTES), request.param)
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 10)
    return ModelFile(data)


def test_an_attachment_that_is_larger_than_it_says(understated, little_memory):
    with pytest.raises(ModelError, match="damaged attached files"):
        understated.attachments()


def growing_keys(count):
    rows = (checkpoint.varint(length) + b"\1\0k" for length in range(count))
    return b"".join(rows) + struct.pack("<II", 0, 1)


@pytest.mark.parametrize(
    "index",
    [
        checkpoint.table(growing_keys(10_000)),
        checkpoint.table(checkpoint.block({b"key": bytes(50_000)}), repeats=5000),
        checkpoint.table(checkpoint.varint(2**32 - 1) + b"\0a", checkpoint.SNAPPY),
    ],
    ids=["keys that each extend the last", "one block listed again and again", "a block that claims 4 GB"],
)
def test_an_index_cannot_unpack_without_bound(index, tmp_path, little_memory):
    with pytest.raises(ModelError, match=r"times its size|claims more"):
        checkpoint.Target(tmp_path).open(index)


@pytest.mark.parametrize(
    ("shape", "slices"),
    [
        ([-2, -3], [[(0, 3)], [(3, 3)]]),
        ([], [[(0, 1)]]),
        ([6], [[(0, 3)], [(0, 3)]]),
        ([0, 2**62, 2**62], [[(0, 0)]]),
    ],
    ids=["negative axes", "more extents than axes", "one slice twice", "empty and huge"],
)
def test_slices_that_do_not_make_a_tensor(shape, slices, tmp_path):
    entries = checkpoint.sound_entries() | {
        b"sliced": checkpoint.entry(checkpoint.FLOAT, shape, slices=slices)
    }
    for count in (0, 1):
        entries[piece_key(b"sliced", [(0, count)])] = checkpoint.entry(
            checkpoint.FLOAT, [count], 0, 4 * count
        )
    with pytest.raises(ModelError, match="slice"):
        checkpoint.Target(tmp_path).open(checkpoint.table(checkpoint.block(entries)))["sliced"]
