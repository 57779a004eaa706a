"""Decoding on the host, the link and inference on the device, all busy at once."""

import queue
import threading
from collections.abc import Generator, Iterator
from contextlib import suppress

from edgeagent.errors import EdgeError, LinkError
from edgeagent.model.file import Signature
from edgeagent.protocol import pack_values
from edgeagent.values import Value
from edgehost.device.kernel import unpack_outputs
from edgehost.device.link import Link
from edgehost.device.worker import Worker
from edgehost.inputs import Sample

MAX_IN_FLIGHT = 32  # Memory is bounded by this and, for large samples, by the link's own buffers.


def stream(
    link: Link, worker: Worker, signature: Signature, samples: Iterator[Sample], carry: list[tuple[int, int]]
) -> Generator[tuple[Sample, list[Value], float]]:
    """Each sample in order, with its outputs and its milliseconds on the device. Close it when done.

    A sample that cannot be read is raised after the outputs of those before it.
    """
    sent = queue.Queue[Sample | Exception | None](MAX_IN_FLIGHT)
    stop = threading.Event()

    def send_all() -> None:
        ending: Exception | None = None
        try:
            for sample in samples:
                if stop.is_set():
                    break
                _send(link, worker, sample, carry)
                sent.put(sample)
        except Exception as error:
            ending = error
        with suppress(LinkError):
            link.send({"op": "agent.ping"})  # Ends the agent's reading ahead.
        sent.put(ending)

    threading.Thread(target=send_all, daemon=True).start()
    item: Sample | Exception | None = Sample("", [])
    try:
        while isinstance(item := sent.get(), Sample):
            reply, payload = link.receive()
            yield item, unpack_outputs(reply, payload, signature), reply["elapsed_ms"]
    except KeyboardInterrupt:
        link.abandon()
        raise
    finally:
        # Take the replies that are still due, so that the link can serve the next request.
        stop.set()
        while isinstance(item, Sample) and not link.is_broken and isinstance(item := sent.get(), Sample):
            with suppress(EdgeError):
                link.receive()
        if link.is_broken:
            with suppress(queue.Empty):
                while True:
                    sent.get_nowait()
        else:
            link.receive()
    if item is not None:
        raise item


def _send(link: Link, worker: Worker, sample: Sample, carry: list[tuple[int, int]]) -> None:
    carried = dict(carry) if sample.continues else {}
    values, payload = pack_values(
        [value for position, value in enumerate(sample.values) if position not in carried]
    )
    fields = {"values": values, "reset": not sample.continues, "carry": list(carried.items()), "more": True}
    link.send(worker.header("run", **fields), payload)
