import pytest

from edgeagent.errors import InputError
from edgeagent.service.cores import big_cores, clocks, core_speeds, parse_cores


@pytest.mark.parametrize(
    ("speeds", "threads", "expected"),
    [
        ([160] * 4 + [500] * 2 + [1024] * 2, 1, range(4, 8)),
        ([160] * 4 + [800] * 3 + [1024], 4, range(4, 8)),
        ([400] * 6 + [1024] * 2, 2, range(6, 8)),
        ([400] * 6 + [1024] * 2, 4, range(8)),
        ([400] * 7 + [1024], 1, range(8)),
        ([1024] * 4, 1, range(4)),
        ([4700, 4700, 4900, 4900], 1, range(4)),
    ],
)
def test_big_cores(speeds, threads, expected):
    assert big_cores(dict(enumerate(speeds)), threads) == set(expected)


def write_cores(folder, name, numbers):
    for core, number in enumerate(numbers):
        (folder / f"cpu{core}/cpufreq").mkdir(parents=True, exist_ok=True)
        (folder / f"cpu{core}" / name).write_text(f"{number}\n")


def test_capacity_is_preferred_to_clocks_when_every_core_has_it(tmp_path):
    assert core_speeds({0, 1}, tmp_path) == {0: 1, 1: 1}
    write_cores(tmp_path, "cpufreq/cpuinfo_max_freq", [1_800_000, 2_400_000])
    write_cores(tmp_path, "cpu_capacity", [300])
    assert core_speeds({0, 1}, tmp_path) == {0: 1_800_000, 1: 2_400_000}
    write_cores(tmp_path, "cpu_capacity", [300, 1024])
    assert core_speeds({0, 1}, tmp_path) == {0: 300, 1: 1024}


def test_missing_and_absurd_clocks_are_left_out(tmp_path):
    write_cores(tmp_path, "cpufreq/scaling_cur_freq", [1_804_800, 4_294_967_295])
    assert clocks(tmp_path) == {"clocks_mhz": {"0": 1804}}


def test_lists_of_cores():
    assert parse_cores("0, 4-6") == {0, 4, 5, 6}
    for text in ("", "f0", "7-4", "-1", "0-99999999"):
        with pytest.raises(InputError, match="--cores"):
            parse_cores(text)
