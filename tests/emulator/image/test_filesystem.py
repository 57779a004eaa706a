"""What a shell finds on a virtual phone."""

import shutil
import socket

import pytest

from edgeemulator import Accelerator, Launch, PhoneSpec, shims
from edgehost.payload.runner import EXIT_LIBRARY, EXIT_SYMBOL, LINKER
from support.phones import virtual_phones
from support.probe import PROBE, RUNNER, probe_files, probe_library

pytestmark = pytest.mark.phone

ECHO = f"{RUNNER} {PROBE} echo"


@pytest.fixture(scope="module")
def phones():
    files = probe_files()
    specs = {
        "new": PhoneSpec(
            api=35,
            files=files | {"/vendor/lib64/libvendor.so": probe_library()},
            properties={"ro.soc.model": "SM8650 [*]"},
            debuggable_packages=["com.example.debug"],
            release_packages=["com.example.release"],
        ),
        "28": PhoneSpec(api=28, files=files, gpu=False),
        "24": PhoneSpec(api=24),
        "broken": PhoneSpec(files=files, broken_trampoline=True, nnapi=[Accelerator()]),
    }
    with virtual_phones(*specs.values()) as lab:
        yield dict(zip(specs, lab.phones, strict=True))


@pytest.fixture
def phone(phones):
    return phones["new"]


def test_new_linker_starts_programs_and_records_the_way(phone):
    assert phone.shell(f"{LINKER} {ECHO}").returncode == 41
    assert phone.shell(ECHO).returncode == 41
    assert phone.launches[-2:] == [Launch("trampoline", RUNNER), Launch("direct", RUNNER)]


def test_old_linker_prints_its_banner_and_succeeds(phones):
    done = phones["28"].shell(f"{LINKER} {ECHO}")
    assert done.returncode == 0
    assert done.stdout == f"This is {LINKER}, the helper program for dynamic executables.\n"
    assert phones["28"].shell(ECHO).returncode == 41
    assert [launch.way for launch in phones["28"].launches[-2:]] == ["refused", "direct"]


@pytest.mark.parametrize(
    ("program", "message"), [("runner", "expected absolute path"), ("/data/missing", "unable to open file")]
)
def test_linker_fails_as_androids_does(phone, program, message):
    done = phone.shell(f"cd /data/local/tmp; {LINKER} {program}")
    assert done.returncode == 1
    assert message in done.stderr


def test_broken_trampoline_leaves_direct_execution(phones):
    assert phones["broken"].shell(f"{LINKER} {ECHO}").returncode == 1
    assert phones["broken"].shell(ECHO).returncode == 41


@pytest.mark.parametrize(
    ("command", "present_on"),
    [("tar", ["new", "28", "24"]), ("sha256sum", ["new", "28"]), ("nproc", ["new"]), ("python3", [])],
)
def test_commands_follow_the_api_level(phones, command, present_on):
    found = [name for name in ("new", "28", "24") if phones[name].shell(f"command -v {command}").stdout]
    assert found == present_on


def test_every_listed_command_exists_in_toybox(phone):
    links = {path.name for path in phone.path("/system/bin/sh").parent.iterdir() if path.is_symlink()}
    assert links - {"sh", "toybox"} <= set(phone.shell("toybox").stdout.split())


def test_bare_phone_has_nothing_of_the_hosts_but_libraries(phones):
    bare = phones["24"]
    assert bare.shell("find /data").stdout.split() == ["/data", "/data/local", "/data/local/tmp"]
    assert bare.shell("ls /usr /usr/lib").stdout.split() == ["/usr:", "lib", "/usr/lib:", "x86_64-linux-gnu"]
    assert bare.shell("touch /system/x || touch /x || touch /tmp/x || ls /home").returncode != 0
    assert "LD_" not in bare.shell("env").stdout


def test_properties(phones, phone):
    assert phone.shell("getprop ro.soc.model; getprop no.such; getprop no.such else").stdout == (
        "SM8650 [*]\n\nelse\n"
    )
    listing = phones["28"].shell("getprop").stdout.splitlines()
    assert {"[ro.build.version.sdk]: [28]", "[ro.edge.libc]: [glibc]", "[ro.kernel.qemu]: [1]"} <= set(
        listing
    )
    assert len({each.shell("getprop ro.serialno").stdout for each in phones.values()}) == len(phones)


def test_vendor_libraries_load_by_bare_name_on_their_own_phone(phones, phone):
    assert phone.shell(f"{RUNNER} libvendor.so echo").returncode == 41
    assert phones["28"].shell(f"{RUNNER} libvendor.so echo").returncode == EXIT_LIBRARY
    load_nnapi = f"{RUNNER} libneuralnetworks.so no_such_symbol"
    assert phones["broken"].shell(load_nnapi).returncode == EXIT_SYMBOL
    assert phone.shell(load_nnapi).returncode == EXIT_LIBRARY


def test_vulkan_driver_is_part_of_the_phone(phones, phone):
    assert "SwiftShader" in phone.shell(f"{RUNNER} {PROBE} name_gpu").stdout
    assert phones["28"].shell(f"{RUNNER} {PROBE} name_gpu").returncode == 1


def test_hard_links_fifos_and_socket_files_are_refused(phone):
    assert phone.shell("cd /data/local/tmp && ln -s runner soft").returncode == 0
    assert "Permission denied" in phone.shell("cd /data/local/tmp && ln runner hard").stderr
    assert "Permission denied" in phone.shell("mkfifo /data/local/tmp/fifo").stderr
    assert phone.shell(f"{RUNNER} {PROBE} bind_socket_file").returncode == 1


def test_vsock_is_refused(phone):
    assert phone.shell(f"{RUNNER} {PROBE} open_socket {socket.AF_INET:d}").returncode == 0
    assert phone.shell(f"{RUNNER} {PROBE} open_socket {socket.AF_VSOCK:d}").returncode == 1


def test_python_stand_in_becomes_the_executable_beside_it(phone):
    phone.put_file("/data/local/tmp/lib/libpython.so", shims.PYTHON_EXEC_LIBRARY)
    start = f"{RUNNER} /data/local/tmp/lib/libpython.so Py_BytesMain -c 'echo $0'"
    assert phone.shell(start).returncode == 126
    shutil.copy("/bin/sh", phone.path(f"/data/local/tmp/lib/{shims.PYTHON_EXEC_TARGET}"))
    assert phone.shell(start).stdout == f"{RUNNER}\n"


def test_run_as_enters_only_debuggable_apps(phone):
    copied = phone.shell("run-as com.example.debug sh -c 'mkdir files && cat >files/m'", stdin="model")
    assert copied.returncode == 0
    assert phone.path("/data/data/com.example.debug/files/m").read_text() == "model"
    assert "package not debuggable" in phone.shell("run-as com.example.release id").stderr
    assert "unknown package" in phone.shell("run-as com.example.other id").stderr
    assert phone.shell("pm list packages").stdout.split() == [
        "package:com.example.debug",
        "package:com.example.release",
    ]


def test_dumpsys_follows_conditions_and_api_level(phones, phone):
    assert "Thermal Status: 0" in phone.shell("dumpsys thermalservice").stdout
    phone.set_conditions(temperature_c=46.5, thermal_status=3)
    phone.set_conditions(battery_percent=4, charging=False, battery_saver=True)
    lines = phone.shell("dumpsys battery; dumpsys thermalservice; dumpsys power").stdout.splitlines()
    assert {"  level: 4", "  status: 3", "  temperature: 445", "Thermal Status: 3"} <= set(lines)
    assert "\tTemperature{mValue=46.5, mType=3, mName=SKIN, mStatus=3}" in lines
    assert "  Battery Saver is currently: ON" in lines
    assert "Can't find service" in phones["28"].shell("dumpsys thermalservice").stderr
    assert "mLowPowerModeEnabled=false" in phones["24"].shell("dumpsys power").stdout


def test_fixed_performance_mode_exists_from_api_30(phones, phone):
    switch = "cmd power set-fixed-performance-mode-enabled"
    phone.shell(f"{switch} true")
    assert phone.fixed_performance
    phone.shell(f"{switch} false")
    assert not phone.fixed_performance
    assert phones["28"].shell(f"{switch} true").returncode != 0
