"""Sending a model: only the chunks that the device lacks, compressed where that pays."""

import hashlib
import zlib
from collections.abc import Iterator
from itertools import pairwise

from edgeagent.errors import DeviceError
from edgeagent.model.file import ModelFile
from edgeagent.store.models import CHUNK
from edgehost.device.link import Link
from edgehost.progress import Progress

CHUNK_BYTES = 64 << 10
MIN_BUFFER_BYTES = 2 << 10  # Smaller buffers are not worth an entry in the index.
FRAME_BYTES = 1 << 20
PROBE_BYTES = 4 << 10
MAX_PROBE_RATIO = 0.5  # Trained weights shrink by a tenth, which takes longer than sending it.


def send_model(link: Link, model: ModelFile, progress: Progress) -> str:
    """Make sure that the device has the model, and return its path there."""
    claimed = link.ask("model.claim", sha256=model.sha256)
    if claimed["present"]:
        return claimed["path"]
    chunks = split(model)
    index = b"".join(CHUNK.pack(hashlib.sha256(chunk).digest(), len(chunk)) for chunk in chunks)
    # If what the device already held turns out to be damaged, everything is sent.
    for reuse in (True, False):
        missing = link.call("model.begin", [index], sha256=model.sha256, reuse=reuse)[0]["missing"]
        if missing is None:
            return claimed["path"]
        wanted = set(missing)
        _send_chunks(link, [chunk for number, chunk in enumerate(chunks) if number in wanted], progress)
        if link.ask("model.finish", sha256=model.sha256)["intact"]:
            return claimed["path"]
    raise DeviceError(
        f"{model.label} arrived damaged on {link.name}. If the file was being written, wait for that to end; "
        "otherwise try another cable."
    )


def split(model: ModelFile) -> list[memoryview]:
    """Chunks start where the model's buffers do, so unchanged weights give the same ones at any offset."""
    cuts = {0, len(model.data)}
    for buffer in model.root().tables(4):
        start, size = buffer.span(0)
        if not size:
            start, size = buffer.scalar(1, "Q"), buffer.scalar(2, "Q")
        if size >= MIN_BUFFER_BYTES and start + size <= len(model.data):
            cuts |= {start, start + size}
    return [
        model.data[offset : min(offset + CHUNK_BYTES, end)]
        for start, end in pairwise(sorted(cuts))
        for offset in range(start, end, CHUNK_BYTES)
    ]


def _send_chunks(link: Link, chunks: list[memoryview], progress: Progress) -> None:
    with progress.task(f"Sending the model to {link.name}", sum(map(len, chunks)), in_bytes=True) as advance:
        for data in _frames(chunks):
            probe = data[len(data) // 2 :][:PROBE_BYTES]
            compress = len(zlib.compress(probe, 1)) < MAX_PROBE_RATIO * len(probe)
            header = {"op": "model.data", "zlib": compress, "more": True}
            link.send(header, [zlib.compress(data, 1) if compress else data])
            advance(len(data))


def _frames(chunks: list[memoryview]) -> Iterator[memoryview]:
    frame = bytearray()
    for chunk in chunks:
        frame += chunk
        if len(frame) >= FRAME_BYTES:
            yield memoryview(frame)
            frame = bytearray()
    if frame:
        yield memoryview(frame)
