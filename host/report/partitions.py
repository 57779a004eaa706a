"""Which stretches of a graph a backend took, as a result keeps them."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any


def partitions(ops: Sequence[str], delegated: Collection[int]) -> list[dict[str, Any]]:
    """Runs of consecutive nodes, in the file's order, that are all delegated or all not."""
    taken = set(delegated)
    found = []
    for is_delegated, run in groupby(range(len(ops)), taken.__contains__):
        numbers = list(run)
        counts = Counter(ops[number] for number in numbers)
        found.append(
            {
                "first": numbers[0],
                "count": len(numbers),
                "delegated": is_delegated,
                "ops": dict(counts.most_common()),
            }
        )
    return found
