import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeagent.errors import InputError
from edgeagent.model.graph import Quantization
from edgehost.verify.judge import judge, judge_runs
from edgehost.verify.limits import FLOAT16, FLOAT32, QUANTIZED
from edgehost.verify.roles import Kind, Role
from edgehost.verify.yardstick import Scores, Yardstick

VALUES = np.random.default_rng(0).normal(size=(4, 50)).astype(np.float32)


def judged(expected, actual, roles=None, limits=FLOAT32, scores=None, sound=None, half=None):
    """One run. `sound` and `half` are what a peer gave."""
    roles = roles or [Role(f"out{position}") for position in range(len(expected))]
    peers = [peer and (lambda wanted, peer=peer: [(0, peer)]) for peer in (sound, half)]
    return judge_runs(Yardstick(roles, [expected], scores), [actual], limits, *peers)


def test_float32_rounding_passes_and_one_percent_is_wrong():
    assert judge(VALUES, VALUES * (1 + 1e-5)).verdict == "pass"
    found = judge(VALUES, VALUES * 1.01)
    assert found.verdict == "wrong"
    assert found.error["relative_l2"] == pytest.approx(0.01, rel=1e-3)
    assert found.error["snr_db"] == pytest.approx(40, abs=0.01)
    assert found.error["cosine"] == pytest.approx(1)
    assert found.error["top1_agreement"] == 1


def test_a_users_limit_replaces_ours_in_both_directions():
    assert judge(VALUES, VALUES * 1.2, max_error=0.25).verdict == "pass"
    assert judge(VALUES, VALUES * 1.0005, max_error=1e-4).verdict == "imprecise"


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_new_nan_or_infinity_is_wrong_under_any_limit(bad):
    actual = VALUES.copy()
    actual[2, 3] = bad
    assert judge(VALUES, actual, max_error=0.9).verdict == "wrong"
    assert judge(actual, actual).verdict == "pass"


def test_a_masks_huge_values_do_not_drown_the_others():
    expected = np.where(VALUES > 0, VALUES, np.float32(-3e38))
    assert judge(expected, np.where(VALUES > 0, VALUES, -np.inf)).verdict == "pass"
    assert judge(expected, np.where(VALUES > 0, 2 * VALUES, expected)).verdict == "wrong"


@pytest.mark.parametrize("dead", [np.zeros(5), np.full(5, 1e-9), np.full(5, np.nan)])
def test_a_dead_output_proves_nothing(dead):
    assert judge(dead, np.zeros(5)).verdict == "inconclusive"
    beside = judge({"live": VALUES, "dead": dead}, {"live": VALUES, "dead": np.zeros(5)})
    assert (beside.verdict, beside.error["unchecked"]) == ("pass", ["dead"])
    assert "'dead' is unchecked" in beside.reason


def test_a_dead_output_that_comes_alive_is_wrong():
    assert judge(np.zeros(5), np.ones(5)).verdict == "wrong"


def test_shapes_integers_and_text_must_be_equal():
    assert "shape [50, 4]" in judge(VALUES, VALUES.T).reason
    numbers = np.arange(10_000)
    assert judge(numbers, numbers + (numbers == 9_000)).verdict == "wrong"
    assert judge(np.array(["a", "é"]), np.array([b"a", "é".encode()], object)).verdict == "pass"
    assert judge(np.array(["a", "b"]), np.array(["a", "c"])).verdict == "wrong"
    with pytest.raises(InputError, match="no output 'y'"):
        judge({"y": VALUES}, {"x": VALUES})


@given(
    st.integers(1, 300),
    st.integers(1, 80),
    st.floats(1e-3, 1),
    st.booleans(),
    st.sampled_from([FLOAT32, FLOAT16, QUANTIZED]),
)
def test_zeroed_scores_beside_right_boxes_never_pass(rows, classes, largest_score, channels_first, limits):
    random = np.random.default_rng(rows)
    boxes, scores = (
        random.uniform(20, 640, (rows, 4)),
        random.uniform(0.2, 1, (rows, classes)) * largest_score,
    )
    expected, actual = np.hstack([boxes, scores])[None], np.hstack([boxes, 0 * scores])[None]
    if channels_first:
        expected, actual = expected.mT, actual.mT
    assert judged([expected], [actual], limits=limits).verdict == "wrong"


def test_float16_explains_only_errors_like_its_own():
    def verdict(error, imitated):
        return judged(
            [VALUES], [VALUES * (1 + error)], limits=FLOAT16, half=[VALUES * (1 + imitated)]
        ).verdict

    assert verdict(0.02, imitated=0.01) == "pass"
    assert verdict(0.1, imitated=0.05) == "imprecise"
    assert verdict(0.02, imitated=0.0005) == "wrong"


def test_nan_in_a_peer_lifts_no_limit():
    spoilt = np.where(VALUES > 2, np.nan, VALUES)
    for actual in (spoilt, VALUES * 1.5):
        assert judged([VALUES, VALUES], [actual, VALUES], sound=[spoilt, VALUES]).verdict == "wrong"


def test_nan_is_imprecise_where_float16_itself_gives_it():
    spoilt = np.where(VALUES > 2, np.nan, VALUES)
    assert judged([VALUES], [spoilt], limits=FLOAT16, half=[spoilt]).verdict == "imprecise"
    assert judged([VALUES], [spoilt], limits=FLOAT16, half=[VALUES]).verdict == "wrong"
    assert judged([VALUES], [VALUES * 1.5], limits=FLOAT16, half=[spoilt]).verdict == "wrong"


def test_a_scalar_choice_without_its_scores():
    assert judged([np.array(3)], [np.array(4)], [Role("top", Kind.CHOICE)]).verdict == "wrong"


def test_a_quantised_output_may_drift_twice_as_far_as_sound_kernels():
    role = Role("out", quantization=Quantization((0.1,), (128,)), step=0.1)

    def stored(factor):
        return [np.rint(VALUES * 25 * factor + 128).astype(np.uint8)]

    assert judged(stored(1), [stored(1)[0] + 1], [role], QUANTIZED).verdict == "pass"
    assert judged(stored(1), stored(1.25), [role], QUANTIZED, sound=stored(0.85)).verdict == "pass"
    assert judged(stored(1), stored(1.25), [role], QUANTIZED, sound=stored(0.95)).verdict == "wrong"
    assert judged(stored(1), stored(0), [role], QUANTIZED, sound=stored(0.3)).verdict == "wrong"


def test_peers_are_not_asked_about_a_small_error():
    def peers(wanted):
        raise AssertionError("a peer was run")

    assert (
        judge_runs(Yardstick([Role("out")], [[VALUES]]), [[VALUES * 1.00001]], FLOAT32, peers).verdict
        == "pass"
    )


@pytest.mark.parametrize(
    ("chosen", "verdict"),
    [([1, 3], "pass"), ([3, 1], "pass"), ([1, 2], "wrong"), ([1, 1], "wrong"), ([1, 9], "wrong")],
)
def test_tied_indices_may_go_either_way(chosen, verdict):
    scores = {7: Scores([np.array([[100, 105, 101, 105, 100]], np.float32)])}
    role = Role("top", Kind.CHOICE, scores=7)
    assert judged([np.array([[1, 3]])], [np.array([chosen])], [role], scores=scores).verdict == verdict


class TestDetections:
    roles = (
        Role("boxes", ranking=0),
        Role("classes", Kind.IDS, ranking=0),
        Role("scores", ranking=0),
        Role("count", ranking=0, is_count=True),
    )

    @pytest.fixture
    def found(self):
        boxes = np.random.default_rng(1).random((1, 6, 4), np.float32)
        return [
            boxes,
            np.float32([[3, 17, 17, 5, 60, 1]]),
            np.float32([[0.9, 0.8, 0.8, 0.5, 0.3, 0.3]]),
            np.float32([6]),
        ]

    def verdict(self, expected, actual):
        return judged(expected, actual, self.roles, QUANTIZED).verdict

    def test_order_does_not_count(self, found):
        order = [0, 2, 1, 3, 5, 4]
        assert self.verdict(found, [*(array[:, order] for array in found[:3]), found[3]]) == "pass"

    @pytest.mark.parametrize(("row", "verdict"), [(5, "pass"), (0, "wrong")])
    def test_only_a_marginal_find_may_be_another(self, found, row, verdict):
        actual = [array.copy() for array in found]
        actual[0][0, row], actual[1][0, row] = 1 - found[0][0, row], 44
        assert self.verdict(found, actual) == verdict

    @pytest.mark.parametrize(("rows", "value"), [(slice(5, 6), np.nan), (slice(3, 6), 0)])
    def test_marginal_finds_must_be_finds(self, found, rows, value):
        actual = [array.copy() for array in found]
        actual[0][0, rows], actual[1][0, rows] = value, 0
        assert self.verdict(found, actual) == "wrong"

    @pytest.mark.parametrize(("first", "verdict"), [(5, "pass"), (3, "wrong")])
    def test_without_scores_only_one_find_may_be_another(self, found, first, verdict):
        boxes = found[0].copy()
        boxes[0, first:] += 5
        assert judged(found[:1], [boxes], self.roles[:1]).verdict == verdict

    @pytest.mark.parametrize("output", range(4))
    def test_no_output_may_be_zeroed(self, found, output):
        assert self.verdict(found, [array * (at != output) for at, array in enumerate(found)]) == "wrong"

    def test_rows_past_the_count_are_unwritten(self, found):
        found[3][0] = 4
        actual = [array.copy() for array in found]
        actual[0][0, 4:], actual[2][0, 4:] = np.nan, 7
        assert self.verdict(found, actual) == "pass"
