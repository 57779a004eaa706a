"""What a phone's system properties say of it."""

import re
from dataclasses import dataclass

from edgeagent.errors import DeviceError
from edgehost.payload.runner import ABIS

MIN_API = 24  # The first with the shell protocol, and the oldest that CPython and LiteRT are built for.

_PROPERTY = re.compile(r"^\[([^\]\n]+)\]: \[(.*)\]\r?$", re.MULTILINE)


def too_old(name: str) -> DeviceError:
    return DeviceError(f"{name} runs an Android older than 7.0 (API {MIN_API}). Use a newer phone.")


@dataclass(frozen=True)
class Facts:
    """`api` and `abi` raise a DeviceError for a phone that edge cannot use."""

    name: str
    properties: dict[str, str]

    @classmethod
    def parse(cls, name: str, text: str) -> Facts:
        """From the output of a bare `getprop`. Values that span lines are left out."""
        return cls(name, dict(_PROPERTY.findall(text)))

    @property
    def api(self) -> int:
        text = self.first("ro.build.version.sdk")
        if not re.fullmatch("[0-9]{1,5}", text):
            raise DeviceError(f"{self.name} is not running Android. Wait for it to start, or restart it.")
        if int(text) < MIN_API:
            raise too_old(self.name)
        return int(text)

    @property
    def abi(self) -> str:
        """Not the kernel's: a 64-bit one may carry a 32-bit system."""
        offered = self.first("ro.product.cpu.abilist", "ro.product.cpu.abi")
        for abi in offered.split(","):
            if abi in ABIS:
                return abi
        raise DeviceError(
            f"{self.name} runs no 64-bit programs (it offers {offered or 'no ABI'}), and Python is built only "
            f"for {' and '.join(ABIS)}. Use a phone or an emulator image with a 64-bit Android."
        )

    @property
    def model(self) -> str:
        maker, model = self.first("ro.product.manufacturer"), self.first("ro.product.model")
        return model if model.lower().startswith(maker.lower()) else f"{maker} {model}"

    @property
    def soc(self) -> str:
        chip = self.first("ro.soc.model", "ro.board.platform", "ro.hardware")
        return f"{self.first('ro.soc.manufacturer')} {chip}".strip()

    @property
    def build(self) -> str:
        return self.first("ro.build.fingerprint")

    @property
    def is_emulator(self) -> bool:
        is_qemu = "1" in (self.first("ro.kernel.qemu"), self.first("ro.boot.qemu"))
        return is_qemu or self.first("ro.hardware") in ("ranchu", "goldfish")

    @property
    def has_booted(self) -> bool:
        return self.first("sys.boot_completed") == "1"

    def first(self, *keys: str) -> str:
        """The first of these properties that is set."""
        values = (self.properties.get(key, "") for key in keys)
        return next((value for value in values if value not in ("", "unknown")), "")
