from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.model.graph import Model, Subgraph
from edgeagent.model.write import write_model
from edgehost.device.transfer import CHUNK_BYTES, split
from support.models import constant


def weights(*arrays):
    return write_model(Model([Subgraph([constant("w" * len(arrays), array) for array in arrays])]))


def noise(seed, size):
    return np.random.default_rng(seed).integers(0, 256, size, np.uint8)


def sent_for(device, model):
    with device.connect() as phone:
        before = phone.link.bytes_sent
        path = Path(phone.upload(model))
        assert path.read_bytes() == model.data
        return phone.link.bytes_sent - before, path


@given(st.lists(st.integers(0, 3 * CHUNK_BYTES), max_size=4))
def test_chunks_add_up_to_the_file(sizes):
    model = weights(*(noise(0, size) for size in sizes))
    chunks = split(model)
    assert b"".join(chunks) == model.data
    assert all(0 < len(chunk) <= CHUNK_BYTES for chunk in chunks)


def test_weights_that_moved_are_not_sent_again(fresh_local):
    body = [noise(seed, 1_000_003) for seed in range(3)]
    assert sent_for(fresh_local, weights(*body))[0] > 3_000_000
    assert 50_001 < sent_for(fresh_local, weights(noise(9, 50_001), *body))[0] < 60_000


def test_damage_on_the_device_is_not_passed_on(fresh_local):
    body = noise(0, 500_000)
    _, path = sent_for(fresh_local, weights(body))
    with open(path, "r+b") as file:
        file.seek(250_000)
        file.write(b"rot")
    assert sent_for(fresh_local, weights(body, noise(1, 10)))[0] > 500_000


def test_only_what_shrinks_is_compressed(fresh_local):
    sent, _ = sent_for(fresh_local, weights(np.zeros(8 << 20, np.uint8), noise(0, 4 << 20)))
    assert 4 << 20 < sent < 6 << 20
