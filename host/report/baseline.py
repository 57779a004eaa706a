"""Finding the past results of a row: those of the same model name, hardware serial and configuration."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from edgehost.results import Report, Result, Verdict

MAX_HISTORY = 30  # Of each row, only this many of the latest results count.


@dataclass
class Row:
    result: Result
    facts: dict[str, Any]  # Its device's.

    @property
    def phone(self) -> str:
        return self.facts.get("hardware_serial") or self.result.device

    @cached_property
    def job(self) -> Hashable:
        """The model and the configuration."""
        found = self.result
        shapes = frozenset((name, tuple(shape)) for name, shape in (found.input_shapes or {}).items())
        options = frozenset((found.options or {}).items())
        return (
            found.model,
            found.signature,
            shapes,
            found.backend,
            found.threads or 1,
            options,
            bool(found.repair),
        )

    @property
    def key(self) -> Hashable:
        return self.phone, self.job

    @property
    def keys(self) -> list[Hashable]:
        """From the closest match down. Files may share a name, and emulators a hardware serial."""
        sha256, device = self.result.model_sha256, self.result.device
        return [(self.key, sha256, device), (self.key, sha256, None), (self.key, None, device), self.key]


def rows_of(report: Report) -> list[Row]:
    """Repairs are tried until one passes, so only the last attempt counts."""
    rows = [Row(result, report.devices.get(result.device, {})) for result in report.results]
    last = {(row.key, row.result.device): row for row in rows if row.result.repair}
    return [
        row
        for row in rows
        if not row.result.repair
        or row.result.verdict == Verdict.PASS
        or last[row.key, row.result.device] is row
    ]


class Baseline:
    def __init__(self, reports: Sequence[Report]) -> None:
        self.latest: dict[Hashable, Row] = {}
        self._indexes: dict[Hashable, list[dict[Hashable, list[Row]]]] = defaultdict(list)
        for report in sorted(reports, key=lambda report: report.created):
            index: dict[Hashable, list[Row]] = defaultdict(list)
            for row in rows_of(report):
                if row.key not in index:
                    self._indexes[row.key].append(index)
                for key in dict.fromkeys(row.keys):
                    index[key].append(row)
                self.latest[row.key] = row

    def history(self, row: Row) -> list[Row]:
        """Oldest first."""
        found = []
        for index in self._indexes.get(row.key, [])[-MAX_HISTORY:]:
            found += next(index[key] for key in row.keys if key in index)[-MAX_HISTORY:]
        return found[-MAX_HISTORY:]
