import struct

import pytest

from edgeemulator import PhoneSpec
from edgehost.payload import build, runner
from support.phones import virtual_phones
from support.probe import PROBE, RUNNER, probe_files

PAGE_BYTES = 16384
PT_LOAD, PT_INTERP, PT_TLS, PT_GNU_RELRO = 1, 3, 7, 0x6474E552


def segments(elf):
    """(type, flags, offset, address, physical address, file bytes, memory bytes, alignment) of each."""
    (table,) = struct.unpack_from("<Q", elf, 32)
    (count,) = struct.unpack_from("<H", elf, 56)
    return [struct.unpack_from("<IIQQQQQQ", elf, table + 56 * index) for index in range(count)]


@pytest.mark.parametrize("path", build.BINARIES)
def test_shipped_file_is_what_the_source_builds(path, tmp_path):
    build.build(build.BINARIES[path], tmp_path / "rebuilt")
    assert (tmp_path / "rebuilt").read_bytes() == (build.CHECKOUT / path).read_bytes()


@pytest.mark.parametrize("abi", runner.ABIS)
def test_runner_is_a_small_program_that_android_can_load(abi):
    elf = runner.runner_path(abi).read_bytes()
    assert len(elf) <= 8192
    position_independent = 3
    assert struct.unpack_from("<HH", elf, 16) == (position_independent, {"arm64-v8a": 183, "x86_64": 62}[abi])
    by_type = {segment[0]: segment for segment in segments(elf)}
    assert elf[by_type[PT_INTERP][2] :].startswith(runner.LINKER.encode() + b"\0")
    assert PT_TLS not in by_type


@pytest.mark.parametrize("abi", runner.ABIS)
def test_runner_suits_16_kb_pages(abi):
    all_segments = segments(runner.runner_path(abi).read_bytes())
    loads = [segment for segment in all_segments if segment[0] == PT_LOAD]
    assert loads
    for _, _, offset, address, *_, alignment in loads:
        assert alignment >= PAGE_BYTES
        assert (address - offset) % PAGE_BYTES == 0
    (relro,) = [segment for segment in all_segments if segment[0] == PT_GNU_RELRO]
    assert (relro[3] + relro[6]) % PAGE_BYTES == 0


@pytest.fixture(scope="module")
def phone():
    with virtual_phones(PhoneSpec(files=probe_files())) as lab:
        yield lab.phones[0]


@pytest.mark.phone
@pytest.mark.parametrize("prefix", ["", runner.LINKER])
def test_symbol_gets_the_runner_and_the_remaining_arguments(phone, prefix):
    done = phone.shell(f"{prefix} {RUNNER} {PROBE} echo 'two words' '' é")
    assert done.stdout.splitlines() == [RUNNER, "two words", "", "é"]
    assert done.returncode == 44


@pytest.mark.phone
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (PROBE, runner.EXIT_USAGE, "usage: runner LIBRARY SYMBOL"),
        ("/data/missing.so echo", runner.EXIT_LIBRARY, "No such file"),
        (f"{PROBE} missing", runner.EXIT_SYMBOL, "has no symbol missing"),
    ],
)
def test_each_failure_has_its_own_exit_code(phone, arguments, status, message):
    done = phone.shell(f"{RUNNER} {arguments}")
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert status in runner.EXIT_MEANINGS


@pytest.mark.phone
def test_blocked_signals_are_not_inherited(phone):
    start = f"{RUNNER} {PROBE}"
    assert phone.shell(f"{start} execute_with_blocked_signal {start} has_blocked_signals").returncode == 0
