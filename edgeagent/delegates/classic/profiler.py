"""Times of operators and partitions, through tflite/profiling/telemetry/c/profiler.h."""

import time
from ctypes import CFUNCTYPE, Structure, addressof, c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from dataclasses import replace

from edgeagent.delegates.base import Event

_Event = CFUNCTYPE(None, c_void_p, c_char_p, c_uint64)
_OperatorEvent = CFUNCTYPE(None, c_void_p, c_char_p, c_int64, c_int64, c_uint64)
_Settings = CFUNCTYPE(None, c_void_p, c_char_p, c_void_p)
_Begin = CFUNCTYPE(c_uint32, c_void_p, c_char_p, c_int64, c_int64)
_End = CFUNCTYPE(None, c_void_p, c_uint32)
_Timed = CFUNCTYPE(None, c_void_p, c_char_p, c_uint64, c_int64, c_int64)


class Callbacks(Structure):
    """TfLiteTelemetryProfilerStruct. The runtime calls each without checking that it is there."""

    _fields_ = (
        ("data", c_void_p),
        ("ReportTelemetryEvent", _Event),
        ("ReportTelemetryOpEvent", _OperatorEvent),
        ("ReportSettings", _Settings),
        ("ReportBeginOpInvokeEvent", _Begin),
        ("ReportEndOpInvokeEvent", _End),
        ("ReportOpInvokeEvent", _Timed),
    )


class Profiler:
    """Collects an event for each node and partition, and for operators that a delegate times itself."""

    def __init__(self, node_counts: list[int]) -> None:
        self.events: list[Event] = []
        self._node_counts = node_counts
        self._inner_start_us = 0.0
        self._callbacks = Callbacks(
            None,
            _Event(_ignore),
            _OperatorEvent(_ignore),
            _Settings(_ignore),
            _Begin(self._begin),
            _End(self._end),
            _Timed(self._inner),
        )
        self.address = addressof(self._callbacks)

    def _begin(self, _: int, name: bytes | None, node: int, subgraph: int) -> int:
        # A partition is a node that the runtime has appended to those of the file.
        is_node = 0 <= subgraph < len(self._node_counts) and 0 <= node < self._node_counts[subgraph]
        self._inner_start_us = _now_us()
        self.events.append(Event(_text(name), self._inner_start_us, 0, node if is_node else None, subgraph))
        return len(self.events) - 1

    def _end(self, _: int, handle: int) -> None:
        end_us = _now_us()
        self.events[handle] = replace(self.events[handle], elapsed_us=end_us - self.events[handle].start_us)

    def _inner(self, _: int, name: bytes | None, elapsed_us: int, _node: int, _subgraph: int) -> None:
        """A delegate gives only durations, in order, and numbers its operators in its own way."""
        self.events.append(
            Event(_text(name), self._inner_start_us, elapsed_us, None, self.events[-1].subgraph)
        )
        self._inner_start_us += elapsed_us


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


def _now_us() -> float:
    return time.perf_counter_ns() / 1000


def _ignore(*_: object) -> None:
    pass
