import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from edgeemulator import EmulatorError, Lab, PhoneSpec
from edgeemulator.tools import UNSHARE
from support.phones import lab_processes, require_phones, virtual_phones

pytestmark = pytest.mark.phone


@pytest.fixture
def temporary_folder(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def test_sixteen_phones_come_online_and_leave_nothing(temporary_folder):
    with virtual_phones(*[PhoneSpec()] * 16) as lab:
        listing = subprocess.check_output(["adb", "devices"], env=lab.environment(), text=True)
        assert listing.splitlines()[1:-1] == [f"{serial}\tdevice" for serial in lab.serials]
        lab.phones[15].shell("mkdir -p /data/a/b; chmod 0 /data/a; setsid sleep 100 >/dev/null 2>&1 &")
        assert len(lab_processes(lab.folder)) > 16
    assert lab_processes(lab.folder) == []
    assert list(temporary_folder.iterdir()) == []


def test_phones_are_out_of_reach_of_other_users_and_hosts():
    with virtual_phones() as lab:
        assert stat.S_IMODE(lab.folder.stat().st_mode) == 0o700
        phone_network = lab.phones[0].shell("readlink /proc/self/ns/net").stdout.strip()
        assert phone_network.startswith("net:")
        assert phone_network != os.readlink("/proc/self/ns/net")
        assert lab.phones[0].shell("sed 1d /proc/net/route").stdout == ""


def test_supervisor_refuses_a_network_that_is_in_use():
    # The second call meets a raised interface, as it would outside a namespace of its own.
    script = "from edgeemulator.sandbox.supervisor import raise_private_loopback as up; up(); print(1); up()"
    require_phones()
    done = subprocess.run([*UNSHARE, sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "1\n"
    assert "not a private one" in done.stderr


def test_kill_server_leaves_the_phones_attached():
    with virtual_phones() as lab:
        lab.phones[0].adb("kill-server")
        lab.phones[0].plug()
        assert lab.phones[0].shell("echo here").stdout == "here\n"


def test_environment_points_only_at_these_phones():
    with virtual_phones() as lab:
        environment = lab.environment({"ANDROID_SERIAL": "R58M", "PATH": "/bin", "OTHER": "kept"})
    assert "ANDROID_SERIAL" not in environment
    assert environment["OTHER"] == "kept"
    assert environment["ADB_SERVER_SOCKET"] == f"localfilesystem:{lab.adb_socket}"


def test_another_handle_controls_the_same_phones_until_they_stop():
    with virtual_phones(PhoneSpec(api=30)) as lab:
        other = Lab(lab.folder).phones[0]
        other.unplug()
        assert other.api == 30
        assert lab.phones[0].shell("true").returncode != 0
    lab.stop()
    with pytest.raises(EmulatorError, match="not running"):
        other.plug()


@pytest.mark.parametrize(
    "spec",
    [
        PhoneSpec(files={"/data/../../escape": b""}),
        PhoneSpec(files={"/proc/self/x": b""}),
        PhoneSpec(debuggable_packages=["../x"]),
        PhoneSpec(properties={"ro.x": "two\nlines"}),
    ],
)
def test_bad_spec_is_refused_and_leaves_nothing(spec, temporary_folder):
    with pytest.raises(ValueError):
        virtual_phones(spec)
    assert list(temporary_folder.iterdir()) == []


def test_failed_boot_gives_the_cause_and_leaves_nothing(temporary_folder, tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no permission' >&2\nexit 1\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(EmulatorError, match="bwrap: no permission"):
        virtual_phones()
    assert list(temporary_folder.iterdir()) == []
