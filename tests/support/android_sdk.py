"""A stand-in Android SDK, whose `emulator` switches on a virtual phone.

Run as a script, this file is the SDK's programs: `android_sdk.py PROGRAM ARGS...`.
"""

import os
import shlex
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from edgeemulator import Lab, PhoneSpec
from edgeemulator.lab import LAB_VARIABLE

IMAGES = ["android-28/default/x86_64", "android-35/google_apis/x86_64", "android-35/google_apis_ps16k/x86_64"]

# The console is the one part of adb that a virtual phone lacks. A running emulator has a file named after
# its serial, and ends when that goes.
ADB = """#!/bin/sh
case "$3 $4" in
"emu avd") cat "$ANDROID_HOME/$2" && printf '\\r\\nOK\\r\\n' ;;
"emu kill") rm "$ANDROID_HOME/$2" && echo 'OK: killing emulator, bye bye' ;;
*) exec "$EDGE_VIRTUAL_PHONES/bin/adb" "$@" ;;
esac
"""


@contextmanager
def stand_in_sdk(folder):
    """Install it in a folder, and name that in ANDROID_HOME. Its calls are listed in the file `calls`."""
    import pytest

    from support.phones import attached_phones

    programs = {"platform-tools/adb": ADB}
    for path in ("emulator/emulator", "cmdline-tools/latest/bin/avdmanager"):
        programs[path] = (
            f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", __file__, Path(path).name])} "$@"\n'
        )
    for path, script in programs.items():
        (folder / path).parent.mkdir(parents=True)
        (folder / path).write_text(script)
        (folder / path).chmod(0o755)
    for path in ["avd", *(f"system-images/{image}" for image in IMAGES)]:
        (folder / path).mkdir(parents=True)

    with attached_phones(PhoneSpec(), PhoneSpec()) as lab, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANDROID_HOME", str(folder))
        for phone in lab.phones:
            phone.power_off()
        yield lab


def _after(flag, arguments):
    return arguments[arguments.index(flag) + 1]


def _avdmanager(sdk, arguments):
    package = _after("--package", arguments)
    if not sdk.joinpath(*package.split(";")).is_dir():
        sys.exit("Error: Package path is not valid.")
    if input("Do you wish to create a custom hardware profile? [no] ") == "no":
        with (sdk / "avd" / _after("--name", arguments)).open("x") as device:
            device.write(package)


def _emulator(sdk, arguments):
    if arguments == ["-list-avds"]:
        print(*os.listdir(sdk / "avd"), sep="\n")
        return
    if os.environ.get("STAND_IN_BOOT") == "fails":
        sys.exit("ERROR | x86_64 emulation currently requires hardware acceleration!")
    name = _after("-avd", arguments)
    api = (sdk / "avd" / name).read_text().split(";")[1].removeprefix("android-")
    serial = f"emulator-{_after('-port', arguments)}"
    (phone,) = [phone for phone in Lab(Path(os.environ[LAB_VARIABLE])).phones if phone.serial == serial]
    (sdk / serial).write_text(name)
    phone.set_properties({"sys.boot_completed": "", "ro.build.version.sdk": api})
    phone.power_on()
    if os.environ.get("STAND_IN_BOOT") != "hangs":
        time.sleep(0.6)
        phone.set_properties({"sys.boot_completed": "1"})
    while (sdk / serial).exists():
        time.sleep(0.05)
    phone.power_off()


if __name__ == "__main__":
    home = Path(os.environ["ANDROID_HOME"])
    with (home / "calls").open("a") as calls:
        print(*sys.argv[1:], file=calls)
    {"avdmanager": _avdmanager, "emulator": _emulator}[sys.argv[1]](home, sys.argv[2:])
