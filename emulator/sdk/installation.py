"""Finding the Android SDK, its programs and its system images."""

import os
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path

from edgeemulator.errors import EmulatorError

# Where Android Studio puts it on Linux, macOS and Windows.
USUAL_FOLDERS = ("Android/Sdk", "Library/Android/sdk", "AppData/Local/Android/Sdk")

# Program -> the folders that may hold it, and the package that brings it.
PROGRAMS = {
    "adb": (["platform-tools"], "platform-tools"),
    "emulator": (["emulator"], "emulator"),
    "avdmanager": (["cmdline-tools/latest/bin", "cmdline-tools/*/bin"], "cmdline-tools;latest"),
}

# Kinds of phone image, best first. The ATD ones are stripped of services, and perhaps of NNAPI drivers.
TARGETS = ("google_apis", "default", "google_apis_playstore", "google_atd", "aosp_atd")
TARGETS_16K = ("google_apis_ps16k", "google_apis_playstore_ps16k")
FIRST_16K_API = 35


@dataclass(frozen=True)
class Sdk:
    folder: Path

    def program(self, name: str) -> str:
        patterns, package = PROGRAMS[name]
        for pattern in patterns:
            for folder in sorted(self.folder.glob(pattern), reverse=True):
                # `which` adds .exe or .bat on Windows.
                if found := shutil.which(name, path=folder):
                    return found
        raise self._lacks(f"`{name}`", package)

    def system_image(self, api: int, pages_16k: bool) -> str:
        """The package name of an installed image that this computer runs at full speed."""
        if pages_16k and api < FIRST_16K_API:
            raise ValueError(f"Images with 16 KB pages begin at API level {FIRST_16K_API}, not {api}.")
        abi = "arm64-v8a" if platform.machine().lower() in ("arm64", "aarch64") else "x86_64"
        targets = TARGETS_16K if pages_16k else TARGETS
        for target in targets:
            # Some releases carry a minor version, as in android-36.1.
            for release in (f"android-{api}", f"android-{api}.*"):
                for image in sorted(self.folder.glob(f"system-images/{release}/{target}/{abi}")):
                    return ";".join(image.relative_to(self.folder).parts)
        raise self._lacks(
            f"system image for API level {api}", f"system-images;android-{api};{targets[0]};{abi}"
        )

    def _lacks(self, thing: str, package: str) -> EmulatorError:
        return EmulatorError(
            f'The Android SDK in {self.folder} has no {thing}. Install it: sdkmanager "{package}"'
        )


def find_sdk() -> Sdk:
    for variable in ("ANDROID_HOME", "ANDROID_SDK_ROOT"):
        if folder := os.environ.get(variable):
            return Sdk(Path(folder))
    for usual in USUAL_FOLDERS:
        if (Path.home() / usual).is_dir():
            return Sdk(Path.home() / usual)
    raise EmulatorError("No Android SDK was found. Install one, and set ANDROID_HOME to its folder.")
