"""Fetching the virtual phone's programs from the Debian mirror that this computer already uses.

They are unpacked, never installed: installing `adbd` would start a root shell server with no authentication.
"""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from edgeemulator.errors import EmulatorError
from edgeemulator.tools import Tools, debian_codename, emulator_home, missing_system_packages, why_unavailable

ANDROID_PACKAGES = [
    *("adb", "adbd", "android-libbase", "android-libboringssl"),
    *("android-libcutils", "android-liblog", "android-libziparchive"),
]
# chromium-common holds SwiftShader, a Vulkan driver that runs on the CPU.
OTHER_PACKAGES = ["mksh", "toybox", "chromium-common", "libbrotli1", "liblz4-1", "libusb-1.0-0", "libzstd1"]

# Folder of the tools -> what it keeps of the packages. Debian 12 has bin/ where 13 has usr/bin/.
KEPT_FILES = {
    "bin": [
        *("usr/lib/android-sdk/platform-tools/adb", "usr/lib/android-sdk/platform-tools/adbd"),
        *("bin/mksh", "bin/toybox", "usr/bin/mksh", "usr/bin/toybox"),
    ],
    "lib": ["usr/lib/x86_64-linux-gnu/*.so.*", "usr/lib/x86_64-linux-gnu/android/*.so.*"],
    "vulkan": ["usr/lib/chromium/libvk_swiftshader.so", "usr/lib/chromium/vk_swiftshader_icd.json"],
}


def set_up(progress: Callable[[str], None] = lambda step: None) -> Tools:
    """Get whatever virtual phones still need on this computer. With nothing to do, it takes milliseconds."""
    if reason := why_unavailable():
        raise EmulatorError(reason)
    codename = str(debian_codename())
    tools = Tools(emulator_home() / codename)
    if tools.folder.exists() and not missing_system_packages():
        return tools

    from filelock import FileLock  # Slow to import, and most starts never come here.

    try:
        emulator_home().mkdir(parents=True, exist_ok=True)
        with FileLock(emulator_home() / "setup.lock"):
            if missing := missing_system_packages():
                progress(f"Installing {' and '.join(missing)}")
                _install(missing)
            if not tools.folder.exists():
                progress(f"Fetching adbd, a shell and a software GPU (35 MB) into {tools.folder}")
                _fetch_tools(codename, tools.folder)
    except OSError as error:
        raise EmulatorError(
            f"Cannot set up virtual phones: {error}. EDGE_EMULATOR_HOME chooses another folder for them."
        ) from error
    return tools


def package_names(codename: str) -> list[str]:
    if codename == "bookworm":
        backported = [f"{name}/bookworm-backports" for name in ANDROID_PACKAGES]
        return [*backported, *OTHER_PACKAGES, "libprotobuf32"]
    return [*ANDROID_PACKAGES, *OTHER_PACKAGES, "libprotobuf32t64"]


def derive_sources(index_targets: str, codename: str) -> list[str]:
    """apt source lines for the packages, from the `URI RELEASE COMPONENT` lines of the system's sources."""
    suites = [codename, f"{codename}-backports"] if codename == "bookworm" else [codename]
    releases = {codename, "stable", "oldstable", "oldoldstable"}
    rows = [line.split() for line in index_targets.splitlines()]
    mirrors = {row[0] for row in rows if len(row) == 3 and row[1] in releases and row[2] == "main"}
    return [f"deb [arch=amd64] {mirror} {suite} main" for mirror in sorted(mirrors) for suite in suites]


def _install(packages: Sequence[str]) -> None:
    # One unreachable source fails an update, though the others may have all that is needed.
    update = subprocess.run(["apt-get", "update"], capture_output=True, text=True)
    _run(
        ["apt-get", "install", "--yes", "--no-install-recommends", *packages],
        environment={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
        earlier_errors=update.stderr,
    )


def _fetch_tools(codename: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="setup-", dir=destination.parent) as name:
        scratch = Path(name)
        unpacked = scratch / "unpacked"
        for package in _download(codename, scratch):
            _run(["dpkg-deb", "--extract", str(package), str(unpacked)])

        staged = Tools(scratch / "tools")
        for folder, patterns in KEPT_FILES.items():
            (staged.folder / folder).mkdir(parents=True)
            for pattern in patterns:
                for file in unpacked.glob(pattern):
                    shutil.move(file, staged.folder / folder)
        key = staged.adb_home / ".android/adbkey"
        key.parent.mkdir(parents=True)
        _run([*staged.adb_command, "keygen", str(key)], environment={"HOME": str(staged.adb_home)})
        staged.folder.rename(destination)


def _download(codename: str, scratch: Path) -> list[Path]:
    """Download with an apt state of our own, which needs no root and changes nothing in the system."""
    line_format = "$(REPO_URI) $(RELEASE) $(COMPONENT)"
    targets = _run(["apt-get", "indextargets", "--no-release-info", "--format", line_format])
    sources = derive_sources(targets, codename)
    if not sources:
        raise EmulatorError(f"No source of apt offers Debian's `{codename} main`. Add one, then try again.")

    for folder in ("lists/partial", "cache/archives/partial", "sources.d", "debs"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "sources.list").write_text("\n".join(sources) + "\n")
    (scratch / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{scratch}/sources.list";\n'
        f'Dir::Etc::SourceParts "{scratch}/sources.d";\n'
        f'Dir::State::Lists "{scratch}/lists";\n'
        'Dir::State::status "/dev/null";\n'
        f'Dir::Cache "{scratch}/cache";\n'
        'Acquire::Languages "none";\n'
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    apt_get = ["apt-get", "--config-file", str(scratch / "apt.conf")]
    # A third party's source that looks like Debian's fails here, and does no harm.
    update = subprocess.run([*apt_get, "update"], capture_output=True, text=True)
    _run([*apt_get, "download", *package_names(codename)], cwd=scratch / "debs", earlier_errors=update.stderr)
    return sorted((scratch / "debs").glob("*.deb"))


def _run(
    command: Sequence[str],
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
    earlier_errors: str = "",
) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise EmulatorError(
            f"Setting up virtual phones failed in {Path(command[0]).name}:\n{earlier_errors}{done.stderr}"
            "Check that `apt-get update` works on this computer, then run `edge emulator setup` again."
        )
    return done.stdout
