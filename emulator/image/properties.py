"""A phone's system properties, kept in the form that a bare `getprop` prints."""

import re
from collections.abc import Mapping

from edgeemulator.spec import ANDROID_RELEASES

PROPERTY_FILE = "system/etc/properties"


def default_properties(api: int, index: int) -> dict[str, str]:
    # The same in every run, so that stored results still match their phone.
    serial = f"VIRTUAL{index + 1:04}"
    properties = {
        "ro.board.platform": "virtual",
        "ro.boot.serialno": serial,
        "ro.build.characteristics": "emulator",
        "ro.build.id": "VP1A",
        "ro.build.tags": "release-keys",
        "ro.build.type": "user",
        "ro.build.version.codename": "REL",
        "ro.build.version.release": ANDROID_RELEASES[api],
        "ro.build.version.sdk": str(api),
        "ro.debuggable": "0",
        # Tells a host to install Linux builds in place of Android's.
        "ro.edge.libc": "glibc",
        "ro.hardware": "virtual",
        "ro.product.brand": "edge",
        "ro.product.cpu.abi": "x86_64",
        "ro.product.cpu.abilist": "x86_64",
        "ro.product.cpu.abilist32": "",
        "ro.product.cpu.abilist64": "x86_64",
        "ro.product.device": "virtual",
        "ro.product.manufacturer": "edge",
        "ro.product.model": "Virtual phone",
        "ro.product.name": "virtual",
        "ro.serialno": serial,
        "sys.boot_completed": "1",
    }
    if api >= 31:
        properties |= {"ro.boot.qemu": "1", "ro.soc.manufacturer": "edge", "ro.soc.model": "virtual"}
    else:
        properties["ro.kernel.qemu"] = "1"
    return properties | build_properties(ANDROID_RELEASES[api], build_number=1)


def build_properties(release: str, build_number: int) -> dict[str, str]:
    """The properties that a system update changes."""
    return {
        "ro.build.version.incremental": str(build_number),
        "ro.build.fingerprint": f"edge/virtual/virtual:{release}/VP1A/{build_number}:user/release-keys",
    }


def format_properties(properties: Mapping[str, str]) -> str:
    for key, value in properties.items():
        if not re.fullmatch(r"[\w.@:-]+", key, re.ASCII) or "\n" in value:
            raise ValueError(f"{key}={value!r} is no property. Use a name like ro.soc.model, and one line.")
    return "".join(f"[{key}]: [{value}]\n" for key, value in sorted(properties.items()))


def parse_properties(text: str) -> dict[str, str]:
    return dict(re.findall(r"^\[(.*?)\]: \[(.*)\]$", text, re.MULTILINE))
