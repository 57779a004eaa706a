"""The charts of one model on one device. Each is left out when no row has its data."""

import math
from collections import Counter
from collections.abc import Sequence

from edgehost.report.outline import counted, milliseconds
from edgehost.report.page.drawing import CHARACTER_WIDTH, WIDTH, Chart, Scale
from edgehost.results import Result

LEFT, RIGHT = 56, WIDTH - 12
NAMES = 160  # The greatest width of a column of configurations' names.
AXIS = 24
LARGEST_ERROR = 1e6  # Larger ones, and infinite ones, are drawn at the top.
MOST_LABELS = 16  # A scatter plot with more points has only tooltips.
_KERNEL = (1, 4, 8, 10, 8, 4, 1)  # Smooths a histogram of one bin for each pixel.


def charts(results: Sequence[Result]) -> list[Chart]:
    found = [_distributions(results), _speed_against_error(results), _partitions(results)]
    found += [chart(result) for chart in (_timeline, _layers) for result in results]
    return [chart for chart in found if chart]


def _distributions(results: Sequence[Result]) -> Chart | None:
    rows = [(result, result.latency_ms) for result in results if result.latency_ms and result.median_ms]
    if not rows:
        return None
    pitch = min(56, max(30, 190 // len(rows)))
    bottom = pitch * len(rows) + 4
    caption = "Every timed run. The dot is the median, and its line ends at p90."
    chart = Chart("distributions", "Latency distributions", caption, bottom + AXIS)
    extent = [
        value
        for _, latency in rows
        for value in (latency["median"], latency.get("p90"), *(latency.get("samples") or ()))
        if value
    ]
    names = _names_width([result for result, _ in rows])
    x = Scale(extent, names + 8, RIGHT, log=True)
    chart.x_axis(x, 0, bottom, _time_tick)
    for number, (result, latency) in enumerate(rows, 1):
        y, median = number * pitch - 6, latency["median"]
        chart.text(names, y - 4, result.label, "end", NAMES)
        chart.add("line", "grid", x1=x.start, x2=x.end, y1=y, y2=y)
        if samples := latency.get("samples"):
            chart.line(
                _ridge([x(sample) for sample in samples], y, pitch - 10), f"area {result.verdict}", "polygon"
            )
        chart.add(
            "line", f"stroke {result.verdict}", x1=x(median), x2=x(latency.get("p90") or median), y1=y, y2=y
        )
        tooltip = f"{result.label}: {result.verdict}, median {milliseconds(median)}"
        chart.add("circle", f"dot {result.verdict}", tooltip, cx=x(median), cy=y, r=3.5)
    return chart


def _ridge(places: Sequence[float], base: float, height: float) -> list[tuple[float, float]]:
    density: Counter[int] = Counter()
    for place, count in Counter(map(round, places)).items():
        for offset, weight in enumerate((0, *_KERNEL, 0), -len(_KERNEL) // 2):
            density[place + offset] += weight * count
    peak = max(density.values())
    return [(place, base - height * density[place] / peak) for place in sorted(density)]


def _speed_against_error(results: Sequence[Result]) -> Chart | None:
    points = [
        (result, result.median_ms, error)
        for result in results
        if result.median_ms and (error := (result.error or {}).get("relative_l2")) is not None
    ]
    if len(points) < 2:
        return None
    bottom = 194
    caption = "Median latency against relative L2 error. Lower left is better."
    chart = Chart("tradeoff", "Speed against error", caption, bottom + AXIS)
    x = Scale([time_ms for _, time_ms, _ in points], LEFT, RIGHT, log=True, margin=0.12)
    chart.x_axis(x, 0, bottom, _time_tick)
    y, exact = _error_axis(chart, [error for _, _, error in points], bottom)
    taken = [(x(time_ms) - 6, x(time_ms) + 6, y(error) if error else exact) for _, time_ms, error in points]
    for result, time_ms, error in points:
        at_x, at_y = x(time_ms), y(error) if error else exact
        tooltip = f"{result.label}: {result.verdict}, {milliseconds(time_ms)}, error {error:.2g}"
        chart.add("circle", f"dot {result.verdict}", tooltip, cx=at_x, cy=at_y, r=5)
        if len(points) <= MOST_LABELS:
            _label(chart, result.label, at_x, at_y, taken)
    return chart


def _error_axis(chart: Chart, errors: Sequence[float], bottom: float) -> tuple[Scale, float]:
    """A logarithmic scale of a power of ten or more, and the height of a line below it for errors of zero."""
    some = [min(error, LARGEST_ERROR) for error in errors if error] or [1e-7, 1e-2]
    has_exact = not all(errors)
    y = Scale([min(some) / 3, max(some) * 3], bottom - (34 if has_exact else 0), 6, log=True, margin=0)
    chart.y_axis(
        y, LEFT, lambda value: f"{value:g}" if 0.001 <= value < 1e4 else f"{value:.0e}".replace("e-0", "e-")
    )
    if has_exact:
        chart.add("line", "grid dashed", x1=LEFT, x2=RIGHT, y1=bottom - 12, y2=bottom - 12)
        chart.text(LEFT - 6, bottom - 12, "exact", "tick end")
    return y, bottom - 12


def _label(chart: Chart, text: str, x: float, y: float, taken: list[tuple[float, float, float]]) -> None:
    """Write beside a point, at the nearest place that is free. `taken` holds each thing's left, right and height."""
    width = min(NAMES, len(text) * CHARACTER_WIDTH)
    for rise in (0, 14, -14, 27, -27, 40, 53):
        for left in (x + 9, x - 9 - width):
            is_inside = left >= LEFT and left + width <= WIDTH and 6 <= y - rise <= chart.height - AXIS - 4
            if is_inside and not any(
                a < left + width and left < b and abs(c - y + rise) < 13.5 for a, b, c in taken
            ):
                taken.append((left, left + width, y - rise))
                edge = x + math.copysign(9, left - x)
                if rise:
                    chart.add("line", "leader", x1=x, y1=y, x2=edge, y2=y - rise)
                chart.text(edge, y - rise, text, "halo" if left > x else "halo end", NAMES)
                return


def _partitions(results: Sequence[Result]) -> Chart | None:
    rows = [(result, result.partitions) for result in results if result.partitions]
    if not rows:
        return None
    pitch = min(38, max(26, 190 // len(rows)))
    bottom = pitch * len(rows) + 4
    caption = "Nodes in the file's order. Blue: delegated. Grey: left to other CPU kernels. Red: at fault."
    chart = Chart("partitions", "The graph's partitions", caption, bottom + AXIS)
    count = max(part["first"] + part["count"] for _, parts in rows for part in parts)
    names = _names_width([result for result, _ in rows])
    x = Scale([0, count], names + 8, RIGHT, margin=0)
    chart.x_axis(x, bottom - 4, bottom, _node_tick)
    for number, (result, parts) in enumerate(rows):
        top = (number + 0.5) * pitch - 8
        chart.text(names, top + 8, result.label, "end", NAMES)
        for part in parts:
            first, end = part["first"], part["first"] + part["count"]
            ops = ", ".join(f"{times} {op}" for op, times in part["ops"].items())
            style = "delegated" if part["delegated"] else "left"
            tooltip = f"From node {first}, {counted(part['count'], 'node')} {style}: {ops}"
            chart.add(
                "rect",
                style,
                tooltip,
                x=x(first),
                y=top,
                width=max(1, x(end) - x(first) - 1),
                height=16,
                rx=2,
            )
        for culprit in result.culprits or ():
            if (node := culprit.get("node")) is not None:
                width = max(3, x(node + 1) - x(node) - 1)
                chart.add(
                    "rect",
                    "culprit",
                    culprit.get("reason") or "",
                    x=x(node),
                    y=top - 2,
                    width=width,
                    height=20,
                    rx=2,
                )
    return chart


def _timeline(result: Result) -> Chart | None:
    def series(key: str) -> list[tuple[float, float]]:
        return [
            (point["time_s"], point[key]) for point in result.timeline or () if point.get(key) is not None
        ]

    medians, tails, heat = series("median_ms"), series("p90_ms"), series("temperature_c")
    if not medians:
        return None
    bottom = 194
    caption = "Median and p90 (faint)" + (
        ", over the temperature." if heat else ". The device gave no temperature."
    )
    hot = [time_s for time_s, status in series("thermal_status") if status]
    caption += " Shaded: the system reported thermal throttling." if hot else ""
    chart = Chart("timeline", f"Thermal timeline: {result.label}", caption, bottom + AXIS)
    times = [time_s for time_s, _ in series("time_s")]
    x = Scale([0, *times], LEFT, RIGHT, margin=0)
    starts = dict(zip(times, [0, *times], strict=False))  # A reading ends the span that it describes.
    for time_s in hot:
        chart.add(
            "rect",
            "hot",
            x=x(starts[time_s]),
            y=0,
            width=max(0, x(time_s) - x(starts[time_s])),
            height=bottom,
        )
    chart.x_axis(x, 0, bottom, lambda value: f"{value:g} s")
    y = Scale([0, *(1.1 * value for _, value in medians + tails)], 116 if heat else bottom, 6, margin=0)
    chart.y_axis(y, LEFT, _time_tick)
    panels = [(tails, y, "latency faint"), (medians, y, "latency")]
    if heat:
        degrees = Scale([value + slack for _, value in heat for slack in (-1, 1)], bottom, 134)
        chart.y_axis(degrees, LEFT, lambda value: f"{value:g} °C", 4)
        panels.append((heat, degrees, "heat"))
    for points, scale, style in panels:
        placed = [(x(time_s), scale(value)) for time_s, value in points]
        chart.line(placed * 2 if len(placed) == 1 else placed, f"stroke {style}")
    return chart


def _layers(result: Result) -> Chart | None:
    layers = [layer for layer in result.layers or () if layer.get("relative_l2") is not None]
    if not layers:
        return None
    bottom = 194
    caption = "Relative L2 error of each node's output, by node number. Red: at fault."
    chart = Chart("layers", f"Per-layer error: {result.label}", caption, bottom + AXIS)
    x = Scale([layer["node"] for layer in layers], LEFT, RIGHT, margin=0.03)
    chart.x_axis(x, bottom, bottom + 4, _node_tick)
    y, exact = _error_axis(chart, [layer["relative_l2"] for layer in layers], bottom)
    culprits = {culprit.get("node") for culprit in result.culprits or ()}
    points = [
        (x(layer["node"]), y(layer["relative_l2"]) if layer["relative_l2"] else exact) for layer in layers
    ]
    chart.line(points, "stroke latency faint")
    taken = [(at_x - 3, at_x + 3, at_y) for at_x, at_y in points]
    labels_left = MOST_LABELS if len(culprits) <= MOST_LABELS else 0
    for layer, (at_x, at_y) in zip(layers, points, strict=True):
        name, is_culprit = f"{layer['node']} {layer.get('op') or ''}", layer["node"] in culprits
        style, radius = ("dot wrong", 4.5) if is_culprit else ("dot latency", 2.5)
        chart.add("circle", style, f"Node {name}: {layer['relative_l2']:.2g}", cx=at_x, cy=at_y, r=radius)
        if is_culprit and labels_left:
            labels_left -= 1
            _label(chart, name, at_x, at_y, taken)
    return chart


def _names_width(results: Sequence[Result]) -> float:
    return min(NAMES, max(LEFT - 8, *(len(result.label) * CHARACTER_WIDTH for result in results)))


def _time_tick(value: float) -> str:
    return f"{value:g} ms"


def _node_tick(value: float) -> str:
    return f"{value:.0f}" if float(value).is_integer() else ""
