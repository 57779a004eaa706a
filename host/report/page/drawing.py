"""Scales, axes and marks. A chart is data, which the template writes as SVG and so escapes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

WIDTH = 540
CHARACTER_WIDTH = 6.2  # On average, at the charts' font size.
_LOG_LIMIT = 1e30  # Values beyond this, or below its inverse, are drawn at the edge.


@dataclass
class Mark:
    tag: str
    attributes: dict[str, object]
    text: str = ""
    tooltip: str = ""


class Scale:
    """From values to pixels. It covers `values` with a margin."""

    def __init__(
        self, values: Iterable[float], start: float, end: float, *, log: bool = False, margin: float = 0.06
    ) -> None:
        self.start, self.end, self.log = start, end, log
        placed = [self._placed(value) for value in values]
        low, high = min(placed), max(placed)
        slack = (
            (high - low) * margin
            if high - low > 1e-6 * (1 + abs(high))
            else 0.1
            if log
            else 1 + abs(high) / 10
        )
        self._low, self._high = low - slack, high + slack

    def __call__(self, value: float) -> float:
        share = (self._placed(value) - self._low) / (self._high - self._low)
        return round(self.start + min(1, max(0, share)) * (self.end - self.start), 1)

    def ticks(self, most: int = 6) -> list[float]:
        """Round values inside the range."""
        low, high = (10**self._low, 10**self._high) if self.log else (self._low, self._high)
        if self.log and high > 4 * low:
            powers = range(math.floor(self._low), math.ceil(self._high) + 1)
            for steps in ((1, 2, 5), (1, 3), (1,)):
                found = [step * 10.0**power for power in powers for step in steps]
                found = [value for value in found if low <= value <= high]
                if len(found) <= most + 1:
                    break
            return found[:: math.ceil(len(found) / (most + 1))]
        unit = 10.0 ** math.floor(math.log10((high - low) / most))
        step = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor * most >= high - low)
        return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]

    def _placed(self, value: float) -> float:
        return math.log10(min(_LOG_LIMIT, max(1 / _LOG_LIMIT, value))) if self.log else value


@dataclass
class Chart:
    kind: str
    title: str
    caption: str
    height: float
    width: float = WIDTH
    marks: list[Mark] = field(default_factory=list)

    def add(self, tag: str, style: str, tooltip: str = "", **attributes: object) -> None:
        rounded = {
            key: round(value, 1) if isinstance(value, float) else value for key, value in attributes.items()
        }
        self.marks.append(Mark(tag, {"class": style, **rounded}, tooltip=tooltip))

    def text(self, x: float, y: float, text: str, style: str = "", room: float = WIDTH) -> None:
        """Text that needs more pixels than `room` is shortened, and has the whole as its tooltip."""
        most = int(room / CHARACTER_WIDTH)
        shown, tooltip = (text, "") if len(text) <= most else (text[: most - 1] + "…", text)
        self.marks.append(Mark("text", {"class": style, "x": round(x, 1), "y": round(y, 1)}, shown, tooltip))

    def line(self, points: Sequence[tuple[float, float]], style: str, tag: str = "polyline") -> None:
        self.add(tag, style, points=" ".join(f"{x:.1f},{y:.1f}" for x, y in points))

    def x_axis(self, scale: Scale, top: float, bottom: float, label: Callable[[float], str]) -> None:
        for value in scale.ticks():
            self.add("line", "grid", x1=scale(value), x2=scale(value), y1=top, y2=bottom)
            self.text(scale(value), bottom + 14, label(value), "tick middle")

    def y_axis(self, scale: Scale, left: float, label: Callable[[float], str], most: int = 5) -> None:
        for value in scale.ticks(most):
            self.add("line", "grid", x1=left, x2=self.width - 8, y1=scale(value), y2=scale(value))
            self.text(left - 6, scale(value), label(value), "tick end")
