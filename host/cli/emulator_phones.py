"""The flags that describe virtual phones, which `edge emulator run` and `start` share."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import typer

from edgeagent.errors import InputError
from edgeemulator import LINK_SPEEDS, Accelerator, Conditions, PhoneSpec
from edgeemulator.drivers.nnapi import FAULTS
from edgeemulator.spec import DEFAULT_API, HOT, LOW_BATTERY, MAX_PHONES
from edgehost.cli.arguments import takes_flags

NNAPI_KINDS = ("sound", *FAULTS)


@dataclass(frozen=True, kw_only=True)
class PhoneFlags:
    phones: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MAX_PHONES, help="How many. Default: one per API level."),
    ] = None
    api: Annotated[
        str, typer.Option(metavar="N,...", help="Android API levels, dealt out to the phones in turn.")
    ] = str(DEFAULT_API)
    link: Annotated[
        str | None, typer.Option(metavar="|".join(LINK_SPEEDS), help="Slow the link to that speed and delay.")
    ] = None
    gpu: Annotated[bool, typer.Option(help="Give the phones a software GPU.")] = True
    nnapi: Annotated[
        str | None,
        typer.Option(metavar="KIND", help=f"Add a stand-in NNAPI driver: {', '.join(NNAPI_KINDS)}."),
    ] = None
    storage_mb: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Limit /data to this size, held in memory.")
    ] = None
    hot: Annotated[bool, typer.Option("--hot", help="Report severe heat.")] = False
    low_battery: Annotated[bool, typer.Option("--low-battery", help="Report 5%, not charging.")] = False
    package: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Install a debuggable app. May be repeated.")
    ] = None
    prop: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Set a system property. May be repeated.")
    ] = None
    file: Annotated[
        list[str] | None,
        typer.Option(metavar="PHONE_PATH=FILE", help="Put a file on the phones. May be repeated."),
    ] = None

    def api_levels(self) -> list[int]:
        try:
            levels = [int(level) for level in self.api.split(",")]
        except ValueError:
            raise InputError(f"--api takes whole numbers, as in --api 28,35, not {self.api!r}.") from None
        if self.phones is not None and self.phones < len(levels):
            raise InputError(f"--api names {len(levels)} levels, so --phones must be at least that.")
        return list(islice(cycle(levels), self.phones or len(levels)))

    def specs(self) -> list[PhoneSpec]:
        _check_choice("--link", self.link, LINK_SPEEDS)
        _check_choice("--nnapi", self.nnapi, NNAPI_KINDS)
        accelerator = Accelerator(fault=self.nnapi if self.nnapi in FAULTS else None)
        return [
            PhoneSpec(
                api=api,
                properties=_pairs("--prop", self.prop),
                files={name: Path(source) for name, source in _pairs("--file", self.file).items()},
                gpu=self.gpu,
                nnapi=[accelerator] if self.nnapi else None,
                debuggable_packages=self.package or (),
                link=LINK_SPEEDS[self.link] if self.link else None,
                storage_bytes=self.storage_mb * 10**6 if self.storage_mb else None,
                conditions=Conditions(
                    **(HOT if self.hot else {}), **(LOW_BATTERY if self.low_battery else {})
                ),
            )
            for api in self.api_levels()
        ]

    def sdk_api_level(self) -> int:
        """The one flag that also suits an SDK emulator."""
        levels = self.api_levels()
        if len(levels) > 1 or replace(self, phones=None) != PhoneFlags(api=self.api):
            raise InputError("--sdk starts one emulator, and takes only --api with one level, and --16k.")
        return levels[0]


takes_phone_flags = takes_flags("flags", list(inspect.signature(PhoneFlags).parameters.values()), PhoneFlags)


def _check_choice(flag: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"{flag} takes one of {', '.join(choices)}, not {value!r}.")


def _pairs(flag: str, texts: list[str] | None) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} takes two parts joined by =, not {text!r}.")
        pairs[key] = value
    return pairs
