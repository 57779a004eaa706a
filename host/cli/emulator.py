"""`edge emulator`: commands with virtual phones, or an Android SDK emulator, attached."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from edgeagent.errors import DeviceError, InputError
from edgeemulator import EmulatorError, SdkEmulator, VirtualPhones, set_up
from edgeemulator.background import current_lab, start_in_background, stop_background
from edgeemulator.command import exit_on_signals, run_command
from edgeemulator.faults import FAULT_NAMES, inject
from edgeemulator.lab import LAB_VARIABLE, UNSET_VARIABLES
from edgehost.cli.emulator_phones import PhoneFlags, takes_phone_flags

app = typer.Typer(
    help="Run commands with virtual phones attached.\n\n"
    "Example: edge emulator run -- edge deploy model.tflite",
    no_args_is_help=True,
)


@app.command()
def setup() -> None:
    """Get what virtual phones need, on Debian 12 or 13.

    `run` and `start` do this by themselves on first use.

    Example: edge emulator setup
    """
    with _reported_errors():
        _note(f"Virtual phones are ready, in {set_up(_note).folder}")


@app.command(context_settings={"allow_interspersed_args": False})
@takes_phone_flags
def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="What to run.")],
    flags: PhoneFlags,
    sdk: Annotated[bool, typer.Option("--sdk", help="Boot an emulator of your Android SDK instead.")] = False,
    pages_16k: Annotated[bool, typer.Option("--16k", help="With --sdk: an image with 16 KB pages.")] = False,
) -> None:
    """Run a command with phones attached, and exit with its status.

    Example: edge emulator run --api 28,35 -- edge deploy model.tflite --device all
    """
    if pages_16k and not sdk:
        raise InputError("--16k needs --sdk: a virtual phone has the page size of this computer.")
    with _reported_errors(), _start_phones(flags, sdk, pages_16k) as phones:
        try:
            status = run_command(command, phones.environment())
        except OSError as error:
            raise InputError(
                f"Cannot run {command[0]}: {error.strerror}. Check its name and PATH."
            ) from error
    raise typer.Exit(status)


@app.command()
@takes_phone_flags
def start(flags: PhoneFlags) -> None:
    """Start phones that stay up, and print the shell commands that attach them.

    Example: eval "$(edge emulator start --phones 2)"
    """
    with _reported_errors():
        specs = flags.specs()
        set_up(_note)
        lab = start_in_background(specs)
    typer.echo(f"unset {' '.join(UNSET_VARIABLES)}")
    for name, value in lab.variables(os.environ.get("PATH", os.defpath)).items():
        typer.echo(f"export {name}={shlex.quote(value)}")
    _note(f"Started {', '.join(lab.serials)}. Stop with: edge emulator stop")


@app.command()
def stop() -> None:
    """Stop the phones that `start` started, and print the shell command that detaches them.

    Example: eval "$(edge emulator stop)"
    """
    with _reported_errors():
        _note("Stopped the virtual phones." if stop_background() else "No virtual phones were running.")
    if LAB_VARIABLE in os.environ:
        typer.echo(f"unset ADB_SERVER_SOCKET {LAB_VARIABLE}; hash -r")


@app.command()
def fault(
    name: Annotated[str, typer.Argument(metavar="FAULT", help=f"One of: {', '.join(FAULT_NAMES)}.")],
    device: Annotated[
        list[str] | None,
        typer.Option("--device", "-d", metavar="SERIAL", help="May be repeated. Default: every phone."),
    ] = None,
    after_bytes: Annotated[
        int, typer.Option(metavar="N", min=0, help="Drop or stall once the link has carried this much more.")
    ] = 0,
    for_s: Annotated[
        float | None,
        typer.Option("--for", metavar="SECONDS", min=0, help="End a drop or stall then. Default: at `plug`."),
    ] = None,
) -> None:
    """Make running phones misbehave, or put them right.

    Example: edge emulator fault drop --after-bytes 1000000 --for 2
    """
    with _reported_errors():
        phones = {phone.serial: phone for phone in current_lab().phones}
        serials = list(phones) if not device or "all" in device else device
        if unknown := [serial for serial in serials if serial not in phones]:
            raise InputError(f"{unknown[0]} is no virtual phone. Choose from {', '.join(phones)}.")
        for serial in serials:
            inject(phones[serial], name, after_bytes, for_s)


def _start_phones(flags: PhoneFlags, sdk: bool, pages_16k: bool) -> VirtualPhones | SdkEmulator:
    if sdk:
        return SdkEmulator(flags.sdk_api_level(), pages_16k, progress=_note)
    specs = flags.specs()
    set_up(_note)
    return VirtualPhones(specs)


def _note(text: str) -> None:
    typer.echo(text, err=True)


@contextmanager
def _reported_errors() -> Iterator[None]:
    try:
        with exit_on_signals():
            yield
    except EmulatorError as error:
        raise DeviceError(str(error)) from error
    except ValueError as error:
        raise InputError(str(error)) from error
