"""The `edge` command. Only the module of the command that is run gets imported, so that all start quickly."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from edgeagent.errors import EdgeError, InputError

# Name: the module in this package, and the summary. The module has a function of that name (with `_command`
# after it), or a Typer `app` of subcommands.
COMMANDS = {
    "devices": ("devices", "List attached devices, and how to fix those that are not ready."),
    "doctor": ("doctor", "Check each link of the chain on a device, and say how to fix what fails."),
    "deploy": ("deploy", "Try the backends, and install the fastest one that passes."),
    "run": ("run", "Stream inputs through a deployment or a model."),
    "bench": ("bench", "Time each model on each backend and device, with its verdict."),
    "compare": ("compare", "Check each backend's outputs against the reference."),
    "diagnose": ("diagnose", "Find the operators at fault, and repair the model."),
    "status": ("manage", "Show what is deployed on a device."),
    "rollback": ("manage", "Go back to a deployment's previous version."),
    "remove": ("manage", "Remove a deployment, with all its versions."),
    "clean": ("manage", "Remove all of edge's files from a device."),
    "inspect": ("inspect", "Describe a model or a SavedModel."),
    "convert": ("convert", "Convert a SavedModel, without TensorFlow."),
    "exec": ("exec", "Run your Python script on a device."),
    "report": ("report", "Render saved results, or compare them with a baseline."),
    "runtime": ("runtime", "Manage the runtimes that are installed on phones."),
    "emulator": ("emulator", "Run commands with virtual phones attached."),
}

ABOUT = """Put a LiteRT model on Android phones, prove it right there, and run it the fastest way that is.

Example: edge deploy model.tflite"""

CLOSED_PIPE_STATUS = 141  # As after SIGPIPE. Typer's own is 1, which here means a failed check.


class _Edge(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it at exit.
            raise typer.Exit(CLOSED_PIPE_STATUS) from None
        except typer.TyperException as mistake:
            reads_inputs = ctx.invoked_subcommand == "run" or "--inputs" in sys.argv
            if reads_inputs and "unexpected extra argument" in mistake.message:
                mistake.message += ". Name one file or folder of inputs, as in --inputs photos."
            if "--json" in sys.argv:
                _fail(mistake.format_message(), InputError.exit_status)
            raise


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"edge {version('edge')}")
        raise typer.Exit


def _top_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def build_app(chosen: str | None) -> typer.Typer:
    app = typer.Typer(
        cls=_Edge,
        help=ABOUT,
        callback=_top_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if chosen not in COMMANDS:
        for name, (_, summary) in COMMANDS.items():
            app.command(name, short_help=summary)(lambda: None)
        return app
    module = import_module(f"{__name__}.{COMMANDS[chosen][0]}")
    if hasattr(module, "app"):
        app.add_typer(module.app, name=chosen)
    else:
        settings = getattr(module, "CONTEXT_SETTINGS", None)
        app.command(chosen, context_settings=settings)(getattr(module, f"{chosen}_command"))
    return app


def main() -> None:
    # Collecting garbage among the imports, and again at exit, would be a tenth of a short command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if sys.argv[1:2] == ["help"]:
        sys.argv[1:] = [*sys.argv[2:], "--help"]
    try:
        build_app(_chosen_command(sys.argv[1:]))(prog_name="edge")
    except KeyboardInterrupt:  # Typer handles it too, but only once the command's module is imported.
        sys.exit(130)
    except EdgeError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:  # Devices' and inputs' errors have their own types, so this is a host's file.
        _fail(f"{error}. Check the path, its permissions and the free space.", 2)


def _chosen_command(words: list[str]) -> str | None:
    if not words:
        return None
    command = next((word for word in words if word in COMMANDS), None)
    if command and words[0].startswith("-") and words[0] not in ("-h", "--help", "--version"):
        raise InputError(f"Options go after the command. Start with: edge {command} {words[0]}")
    return words[0]


def _fail(message: str, exit_status: int) -> None:
    from edgehost.cli.output import print_error

    print_error(message, exit_status, as_json="--json" in sys.argv)
    sys.exit(exit_status)
