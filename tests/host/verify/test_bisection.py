import math

from hypothesis import given
from hypothesis import strategies as st

from edgehost.results import Verdict
from edgehost.verify.bisection import bisect_faults
from edgehost.verify.pieces import Trial


def search(count, groups):
    """The faults found, and the attempts made, where each group of nodes fails when it runs together."""
    tried = set()

    def attempt(nodes):
        tried.add(tuple(nodes))
        if any(set(group) <= set(nodes) for group in groups):
            return Trial(tuple(nodes), Verdict.WRONG, excess=100)
        return Trial(tuple(nodes), Verdict.PASS)

    return [trial.nodes for trial in bisect_faults(range(count), attempt, is_known_bad=True)], len(tried)


@given(st.integers(2, 3000), st.data())
def test_every_fault_is_found_in_logarithmic_time(count, data):
    faulty = sorted(data.draw(st.sets(st.integers(0, count - 1), max_size=5)))
    found, attempts = search(count, [[node] for node in faulty])
    assert found == [(node,) for node in faulty]
    assert attempts <= max(3, 2 * len(faulty) * math.ceil(math.log2(count)))


@given(st.integers(5, 300), st.integers(1, 3), st.data())
def test_nodes_that_fail_only_together_are_found_together(count, span, data):
    first = data.draw(st.integers(0, count - span - 1))
    assert search(count, [[first, first + span]])[0] == [tuple(range(first, first + span + 1))]
