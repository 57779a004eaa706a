"""The steps up to a running agent."""

import re

from edgehost.device.connected import Device
from edgehost.doctor.steps import Status, Steps
from edgehost.payload.runner import LINKER
from edgehost.transport.adb.phone import AdbTransport

ENOUGH_BYTES = 300_000_000  # All runtimes, with room to unpack them.

_LAUNCHES = {"trampoline": f"started through {LINKER}", "direct": "started directly"}


def check_phone(steps: Steps, phone: AdbTransport) -> None:
    """What a shell alone can tell, so that it is in the report even if Python never starts."""
    steps.begin("adb")
    steps.add(f"server at {phone.server}, protocol {int(phone.server.query('host:version'), 16)}")

    steps.begin("authorisation")
    facts = phone.facts()
    if facts.has_booted:
        steps.add("the phone accepts this computer")
    else:
        steps.add(
            "the phone accepts this computer, but is still starting",
            Status.WARNING,
            "Wait for its home screen.",
        )

    steps.begin("api level")
    steps.add(f"{facts.api}, {facts.build}")
    steps.begin("abi")
    steps.add(facts.abi)

    steps.begin("page size")
    if page := re.search(r"(\d+) kB", phone.run("grep KernelPageSize /proc/self/smaps | head -n 1").stdout):
        _add_page_size(steps, int(page[1]) << 10)
    steps.begin("space")
    if blocks := re.fullmatch(r"(\d+) (\d+)\s*", phone.run("stat -f -c '%a %S' /data/local/tmp").stdout):
        _add_space(steps, int(blocks[1]) * int(blocks[2]))


def check_agent(steps: Steps, device: Device) -> None:
    info, done = device.info, {step.step for step in steps.all}
    if "page size" not in done:
        steps.begin("page size")
        _add_page_size(steps, info.page_bytes)
    if "space" not in done:
        steps.begin("space")
        _add_space(steps, device.link.ask("device.open", build=info.build)["free_bytes"])

    steps.begin("runner")
    if failure := device.connection.system.trampoline_failure:
        steps.add(f"started directly, because the linker would not start it: {failure}", Status.WARNING)
    elif info.launch in _LAUNCHES:
        steps.add(_LAUNCHES[info.launch])
    steps.begin("python")
    steps.add(f"{info.python}, on {info.model} ({info.soc}, {info.cores} cores)")

    steps.begin("files")
    if removed := device.link.ask("parts.check")["removed"]:
        fix = "They were removed, and are installed again when needed. Deploy again what uses them."
        steps.add(f"damaged runtime parts: {', '.join(sorted(removed))}", Status.WARNING, fix)
    else:
        steps.add(f"every runtime part in {info.root} is intact")


def _add_page_size(steps: Steps, page_bytes: int) -> None:
    caveat = "; libraries that are aligned to 4 KB, as TensorFlow Lite 2.16's are, will not load"
    steps.add(f"{page_bytes >> 10} KB" + (caveat if page_bytes > 4096 else ""))


def _add_space(steps: Steps, free_bytes: int) -> None:
    found = f"{free_bytes / 1e6:,.0f} MB free"
    if free_bytes >= ENOUGH_BYTES:
        steps.add(found)
    else:
        steps.add(
            found, Status.WARNING, f"Free {ENOUGH_BYTES / 1e6:.0f} MB, and as much as your models take."
        )
