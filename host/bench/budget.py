"""Whether a configuration is fast enough, and how it ranks."""

from collections.abc import Sequence

from edgehost.options import Options
from edgehost.results import Result, Verdict

CLEARLY_SLOWER = 1.5  # No run of a candidate comes within this factor of the best median: it cannot win.
MAX_MISSED_SHARE = 0.05  # Of the frames. Phones hiccup, so to ask for none would fail sound models by chance.


def has_budget(options: Options) -> bool:
    return bool(options.rate or options.max_p90 or options.max_init or options.require_full_delegation)


def over_budget(result: Result, options: Options) -> str | None:
    """How a timed result exceeds the budget, if it does."""
    if result.latency_ms is None:
        return None
    excesses = []
    if (paced := result.deadlines) and paced["missed"] > MAX_MISSED_SHARE * paced["frames"]:
        excesses.append(f"it missed {paced['missed']} of {paced['frames']} frames at {paced['rate_hz']:g} Hz")
    figures = ("max_p90", "p90", result.latency_ms["p90"]), ("max_init", "init", result.init_ms or 0)
    for option, name, value_ms in figures:
        if (limit_s := options.duration_s(option)) and value_ms > limit_s * 1000:
            excesses.append(f"its {name} of {value_ms:.4g} ms is over {limit_s * 1000:g} ms")
    if options.require_full_delegation and result.delegated_nodes != result.total_nodes:
        taken = "an unknown number" if result.delegated_nodes is None else result.delegated_nodes
        excesses.append(f"it took {taken} of {result.total_nodes} nodes")
    return f"Over budget: {', and '.join(excesses)}." if excesses else None


def rank(results: Sequence[Result]) -> None:
    """Number those that passed and fit, from the fastest. They are one model's, on one device."""
    medians = [
        (result.latency_ms["median"], position)
        for position, result in enumerate(results)
        if result.verdict == Verdict.PASS and result.latency_ms and not result.over_budget
    ]
    for place, (_, position) in enumerate(sorted(medians), 1):
        results[position].rank, results[position].chosen = place, place == 1
