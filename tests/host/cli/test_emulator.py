import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from edgeemulator import set_up
from support.android_sdk import stand_in_sdk
from support.phones import lab_processes, require_phones

pytestmark = pytest.mark.phone

EDGE = str(Path(sys.executable).with_name("edge"))
# It uses its phone while it cleans up, and says how many signals it got.
TIDY_COMMAND = """
import os, signal, subprocess, time
received = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: received.append(1))
print(os.environ["EDGE_VIRTUAL_PHONES"], flush=True)
while not received:
    time.sleep(0.01)
time.sleep(0.2)
subprocess.run(["adb", "shell", f"echo signals: {len(received)}"], stdin=subprocess.DEVNULL)
raise SystemExit(9)
"""


@pytest.fixture(autouse=True)
def ready():
    require_phones()
    set_up()


def emulator(*arguments):
    return subprocess.run([EDGE, "emulator", *arguments], input="", capture_output=True, text=True)


def is_gone(folder):
    return not folder.exists() and lab_processes(folder) == []


def test_command_sees_the_phones_and_gives_its_status(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_SERIAL", "R58M")
    (tmp_path / "note").write_text("hello\n")
    script = """
        echo "$EDGE_VIRTUAL_PHONES" "${ANDROID_SERIAL-unset}"
        readlink /proc/self/ns/net
        for port in 5554 5556 5558; do adb -s emulator-$port shell getprop ro.build.version.sdk; done
        adb -s emulator-5554 shell 'getprop a.b; cat /vendor/note; dumpsys thermalservice | grep "^Thermal"'
        exit 7"""
    flags = ["--phones=3", "--api=35,28", "--prop=a.b=c=d", f"--file=/vendor/note={tmp_path}/note", "--hot"]
    done = emulator("run", *flags, "--link=usb2", "--", "sh", "-c", script)
    folder, *words = done.stdout.split()
    own_network = os.readlink("/proc/self/ns/net")
    assert words == ["unset", own_network, "35", "28", "35", "c=d", "hello", "Thermal", "Status:", "3"]
    assert done.returncode == 7
    assert is_gone(Path(folder))


def test_command_killed_by_a_signal_gives_the_shells_status():
    assert emulator("run", "sh", "-c", "kill -KILL $$").returncode == 137


@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_signal_reaches_the_command_once_before_its_phone_goes(send, number):
    command = [EDGE, "emulator", "run", "--", sys.executable, "-c", TIDY_COMMAND]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as edge:
        folder = Path(edge.stdout.readline().strip())
        send(edge.pid, number)
        assert edge.stdout.read() == "signals: 1\n"
    assert edge.returncode == 9
    assert is_gone(folder)


def test_ctrl_c_on_a_terminal_reaches_the_command_once():
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", EDGE, "emulator", "run", "--", sys.executable, "-c", TIDY_COMMAND]
    with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as edge:
        folder = Path(edge.stdout.readline().strip())
        os.write(keyboard, b"\x03")
        assert edge.stdout.read() == "signals: 1\n"
    os.close(keyboard)
    os.close(terminal)
    assert is_gone(folder)


def test_phones_clear_up_after_an_owner_that_is_killed():
    command = [EDGE, "emulator", "run", "--", "sh", "-c", 'echo "$EDGE_VIRTUAL_PHONES"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as edge:
        folder = Path(edge.stdout.readline().strip())
        edge.kill()
    deadline = time.monotonic() + 30
    while not is_gone(folder) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert is_gone(folder)


def test_started_phones_stay_until_stopped(tmp_path, monkeypatch):
    tools = set_up().folder
    (tmp_path / tools.name).symlink_to(tools)
    monkeypatch.setenv("EDGE_EMULATOR_HOME", str(tmp_path))
    script = """
        eval "$("$0" emulator start --phones 2)"
        echo "$EDGE_VIRTUAL_PHONES"
        "$0" emulator start; echo $?
        "$0" emulator fault unplug --device emulator-5554
        adb get-serialno
        eval "$("$0" emulator stop)"
        echo "${ADB_SERVER_SOCKET-unset}"
        "$0" emulator fault plug; echo $?"""
    done = subprocess.run(["sh", "-c", script, EDGE], capture_output=True, text=True)
    folder, *words = done.stdout.split()
    assert words == ["3", "emulator-5556", "unset", "3"]
    assert "running already" in done.stderr
    assert is_gone(Path(folder))


def test_sdk_emulator_serves_the_command(tmp_path):
    with stand_in_sdk(tmp_path) as lab:
        script = "echo $ANDROID_SERIAL; adb shell getprop ro.build.version.sdk"
        done = emulator("run", "--sdk", "--api", "28", "--", "sh", "-c", script)
        assert (done.returncode, done.stdout) == (0, "emulator-5554\n28\n")
        assert lab.phones[0].adb("get-state").returncode != 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--api", "9", "true"], "no virtual phone for API level 9"),
        (["--link", "usb9", "true"], "usb2, usb3, wifi"),
        (["--sdk", "--hot", "true"], "takes only --api"),
        (["no-such-command"], "Cannot run no-such-command"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(arguments, message):
    done = emulator("run", *arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
