"""What can be done to a running phone, by name."""

from collections.abc import Callable
from dataclasses import asdict

from edgeemulator.drivers import Accelerator
from edgeemulator.drivers.nnapi import FAULTS as DRIVER_FAULTS
from edgeemulator.phone import VirtualPhone
from edgeemulator.spec import HOT, LOW_BATTERY, Conditions

# These also take `after_bytes` and `for_s`.
LINK_FAULTS: dict[str, Callable[[VirtualPhone, int, float | None], None]] = {
    "drop": VirtualPhone.drop_link,
    "stall": VirtualPhone.stall_link,
}


def _driver_fault(fault: str | None) -> Callable[[VirtualPhone], None]:
    return lambda phone: phone.set_nnapi([Accelerator(fault=fault)])


OTHER_FAULTS: dict[str, Callable[[VirtualPhone], None]] = {
    "unplug": VirtualPhone.unplug,
    "plug": VirtualPhone.plug,
    "reboot": VirtualPhone.reboot,
    "update": VirtualPhone.update_system,
    "fill-disk": lambda phone: phone.set_free_space(0),
    "free-disk": lambda phone: phone.set_free_space(None),
    "heat": lambda phone: phone.set_conditions(**HOT),
    "low-battery": lambda phone: phone.set_conditions(**LOW_BATTERY),
    "rest": lambda phone: phone.set_conditions(**asdict(Conditions())),
    **{f"nnapi-{fault}": _driver_fault(fault) for fault in DRIVER_FAULTS},
    "nnapi-sound": _driver_fault(None),
}

FAULT_NAMES = [*LINK_FAULTS, *OTHER_FAULTS]


def inject(phone: VirtualPhone, name: str, after_bytes: int = 0, for_s: float | None = None) -> None:
    if name not in FAULT_NAMES:
        raise ValueError(f"There is no fault {name!r}. Choose from {', '.join(FAULT_NAMES)}.")
    if name in LINK_FAULTS:
        LINK_FAULTS[name](phone, after_bytes, for_s)
    elif after_bytes or for_s is not None:
        raise ValueError(
            f"Only {' and '.join(LINK_FAULTS)} can wait for bytes or end by themselves, not {name}."
        )
    else:
        OTHER_FAULTS[name](phone)
