"""A phone that misbehaves, as the real adb sees it."""

import random
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgeemulator import EmulatorError, LinkSpeed, PhoneSpec
from edgeemulator.faults import FAULT_NAMES, inject
from support.phones import virtual_phones

pytestmark = pytest.mark.phone

MB = 10**6
TARGET = "/data/local/tmp/file"


@pytest.fixture
def lab():
    with virtual_phones(PhoneSpec(storage_bytes=20 * MB), PhoneSpec()) as lab:
        yield lab


@pytest.fixture
def phone(lab):
    return lab.phones[0]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(random.Random(0).randbytes(3 * MB))
    return path


def push(phone, file):
    return phone.adb("push", "-Z", file, TARGET)


def arrived(phone, file):
    return phone.path(TARGET).read_bytes() == file.read_bytes()


def test_unplugging_hides_one_phone_and_leaves_it_running(lab, phone):
    background = phone.shell("setsid sleep 100 </dev/null >/dev/null 2>&1 & echo $!").stdout
    phone.unplug()
    assert phone.adb("devices").stdout.split()[4:] == [lab.serials[1], "device"]
    phone.plug()
    assert phone.shell(f"kill -0 {background}").returncode == 0


def test_link_drops_at_the_chosen_byte(phone, file):
    before = phone.bytes_carried
    phone.drop_link(after_bytes=MB)
    assert push(phone, file).returncode != 0
    assert phone.bytes_carried >= before + MB
    phone.plug()
    assert phone.bytes_carried < before + 2.1 * MB
    assert push(phone, file).returncode == 0
    assert arrived(phone, file)


def test_dropped_link_comes_back_by_itself(phone, file):
    phone.drop_link(after_bytes=MB, for_s=0.1)
    assert push(phone, file).returncode != 0
    assert phone.adb("wait-for-device", "shell", "echo back").stdout == "back\n"


def test_stalled_link_holds_bytes_and_loses_none(phone, file):
    stop_at = phone.bytes_carried + MB
    phone.stall_link(after_bytes=MB)
    with ThreadPoolExecutor() as pool:
        pushing = pool.submit(push, phone, file)
        while phone.bytes_carried < stop_at:
            time.sleep(0.01)
        time.sleep(0.2)
        held_at, state = phone.bytes_carried, phone.adb("get-state").stdout
        phone.plug()
    assert (held_at, state) == (stop_at, "device\n")
    assert pushing.result().returncode == 0
    assert arrived(phone, file)


def test_plugging_cancels_a_fault_still_to_come(phone, file):
    phone.drop_link(after_bytes=MB)
    phone.plug()
    assert push(phone, file).returncode == 0


def test_slow_link_is_no_faster_than_asked(phone, file):
    phone.set_link_speed(LinkSpeed(bytes_per_s=10 * MB, delay_s=0))
    started = time.monotonic()
    push(phone, file)
    assert time.monotonic() - started >= 0.3
    assert arrived(phone, file)

    phone.set_link_speed(LinkSpeed(bytes_per_s=1000 * MB, delay_s=0.1))
    started = time.monotonic()
    assert phone.shell("echo slow").stdout == "slow\n"
    assert time.monotonic() - started >= 0.2


def test_reboot_ends_processes_and_keeps_files(lab, phone):
    script = f"echo kept >{TARGET}; trap '' HUP; echo up; exec sleep 100"
    command = ["adb", "-s", phone.serial, "shell", script]
    with subprocess.Popen(
        command, env=lab.environment(), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as adb:
        assert adb.stdout.readline() == b"up\n"
        phone.reboot()
    assert phone.shell(f"cat {TARGET}; pidof sleep").stdout == "kept\n"


def test_boot_id_changes_with_a_reboot_and_not_with_the_cable(phone):
    ask = "cat /proc/sys/kernel/random/boot_id"
    first = phone.shell(ask).stdout
    phone.unplug()
    phone.plug()
    assert phone.shell(ask).stdout == first
    phone.reboot()
    assert uuid.UUID(phone.shell(ask).stdout.strip()) != uuid.UUID(first.strip())


def test_update_changes_the_fingerprint_but_not_the_serial(phone):
    ask = "getprop ro.build.fingerprint; getprop ro.serialno"
    old_fingerprint, old_serial = phone.shell(ask).stdout.split()
    phone.update_system()
    fingerprint, serial = phone.shell(ask).stdout.split()
    assert fingerprint != old_fingerprint
    assert serial == old_serial


def test_full_disk(phone, file):
    phone.set_free_space(1024 * 1024)
    assert phone.shell("df -k /data").stdout.split()[-3] == "1024"
    failed = push(phone, file)
    assert "No space left on device" in failed.stdout + failed.stderr
    phone.set_free_space(None)
    assert push(phone, file).returncode == 0


def test_the_computers_own_disk_is_never_filled(lab):
    with pytest.raises(EmulatorError, match="storage size"):
        lab.phones[1].set_free_space(0)


def test_phone_comes_through_every_fault_in_turn(phone):
    for name in FAULT_NAMES:
        inject(phone, name)
    assert phone.shell(f"echo well >{TARGET}; cat {TARGET}").stdout == "well\n"
