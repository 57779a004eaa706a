"""Creating, booting and stopping an Android Virtual Device."""

import os
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Self

from edgeemulator.errors import EmulatorError
from edgeemulator.layout import adb_serial, cable_port
from edgeemulator.sdk.installation import find_sdk
from edgeemulator.spec import DEFAULT_API, MAX_PHONES

HEADLESS = ["-no-window", "-gpu", "swiftshader_indirect", "-no-snapshot", "-noaudio", "-no-boot-anim"]
BOOT_TIMEOUT_S = 600.0
POLL_S = 0.5
ADB_TIMEOUT_S = 30
STOP_TIMEOUT_S = 30
LOG_TAIL_LINES = 15


class SdkEmulator:
    """A booted headless emulator: `with SdkEmulator(api=35) as emulator: ...`

    Its device is created on first use, and kept. If that is running already, it is used and left running.
    """

    serial: str

    def __init__(
        self,
        api: int = DEFAULT_API,
        pages_16k: bool = False,
        boot_timeout_s: float = BOOT_TIMEOUT_S,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        self._sdk = find_sdk()
        self._adb_program = self._sdk.program("adb")
        image = self._sdk.system_image(api, pages_16k)
        self.name = "-".join(["edge", *image.split(";")[1:]])
        self._process: subprocess.Popen[bytes] | None = None

        with ExitStack() as cleanup:
            log = cleanup.enter_context(tempfile.TemporaryFile())
            serials = re.findall(r"^(emulator-\d+)\s", self._adb("devices"), re.MULTILINE)
            if running := [serial for serial in serials if self._device_name(serial) == self.name]:
                self.serial = running[0]
            else:
                progress(f"Booting {self.name}, which can take minutes")
                self._create(image)
                cleanup.callback(self._shut_down)
                self._launch(_free_slot(serials), log)
            self._wait_for_boot(boot_timeout_s, log)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def environment(self, base: Mapping[str, str] = os.environ) -> dict[str, str]:
        """The whole environment for a command that is to use this emulator."""
        search_path = f"{Path(self._adb_program).parent}{os.pathsep}{base.get('PATH', os.defpath)}"
        return {**base, "ANDROID_SERIAL": self.serial, "PATH": search_path}

    def stop(self) -> None:
        self._cleanup.close()

    def _adb(self, *arguments: str) -> str:
        """Empty where adb fails, as it does in many ways while a device boots."""
        try:
            return subprocess.run(
                [self._adb_program, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=ADB_TIMEOUT_S,
            ).stdout
        except subprocess.TimeoutExpired:
            return ""

    def _device_name(self, serial: str) -> str:
        return self._adb("-s", serial, "emu", "avd", "name").partition("\n")[0].strip()

    def _create(self, image: str) -> None:
        if self.name not in _run(self._sdk.program("emulator"), "-list-avds").split():
            create = ["create", "avd", "--name", self.name, "--package", image]
            # It asks whether to make a custom hardware profile.
            _run(self._sdk.program("avdmanager"), *create, answer="no\n")

    def _launch(self, slot: int, log: IO[bytes]) -> None:
        self.serial = adb_serial(slot)
        console_port = cable_port(slot) - 1
        self._process = subprocess.Popen(
            [self._sdk.program("emulator"), "-avd", self.name, "-port", str(console_port), *HEADLESS],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Ctrl-C is for the user's command, which may need the device to clean up.
            start_new_session=True,
        )

    def _wait_for_boot(self, timeout_s: float, log: IO[bytes]) -> None:
        deadline = time.monotonic() + timeout_s
        # adb lists the device as online long before Android has started.
        while self._adb("-s", self.serial, "shell", "getprop", "sys.boot_completed").strip() != "1":
            if self._process is not None and self._process.poll() is not None:
                raise self._boot_failure(f"ended with status {self._process.returncode}", log)
            if time.monotonic() > deadline:
                raise self._boot_failure(f"did not boot within {timeout_s:g} s", log)
            time.sleep(POLL_S)

    def _boot_failure(self, what: str, log: IO[bytes]) -> EmulatorError:
        log.seek(0)
        tail = log.read().decode(errors="replace").splitlines()[-LOG_TAIL_LINES:]
        advice = "It needs hardware virtualisation: `emulator -accel-check` says whether it has it."
        return EmulatorError("\n".join([f"The emulator {self.name} {what}. {advice}", *tail]))

    def _shut_down(self) -> None:
        if self._process is None or self._process.poll() is not None:
            return
        if "OK" in self._adb("-s", self.serial, "emu", "kill"):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_TIMEOUT_S)
        self._process.kill()
        self._process.wait()


def _run(*command: str, answer: str = "") -> str:
    done = subprocess.run(command, input=answer, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise EmulatorError(f"`{' '.join(command)}` failed:\n{(done.stderr or done.stdout).strip()}")
    return done.stdout


def _free_slot(serials_in_use: list[str]) -> int:
    for slot in range(MAX_PHONES):
        ports = (cable_port(slot) - 1, cable_port(slot))
        if adb_serial(slot) not in serials_in_use and all(map(_is_free, ports)):
            return slot
    raise EmulatorError(f"All {MAX_PHONES} emulator ports are taken. Stop an emulator, then try again.")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
