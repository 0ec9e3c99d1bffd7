"""The `subtool` entry point: command registration, global options and exit codes."""

import gc
import inspect
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand

from subtool.cli import batch, check, console, convert, detect, make, presets, review, sync, video
from subtool.cli.models import models_app
from subtool.errors import SubtoolError, UsageError

# In the order that --help lists them.
COMMANDS: dict[str, Any] = {
    "make": make.run_make_command,
    "review": review.run_review_command,
    "check": check.run_check_command,
    "export": convert.run_export_command,
    "reflow": convert.run_reflow_command,
    "align": make.run_align_command,
    "sync": sync.run_sync_command,
    "mux": video.run_mux_command,
    "burn": video.run_burn_command,
    "batch": batch.run_batch_command,
    "detect": detect.run_detect_command,
    "presets": presets.run_presets_command,
    "models": models_app,
}
INTERRUPTED_EXIT_CODE = 130  # 128 + SIGINT
# Allocations between garbage collections. Importing torch creates about a million long-lived
# objects. Scanning them during the import and again at exit adds about 1 s to every run.
GC_THRESHOLD_ALLOCATIONS = 50_000
# Busy-wait iterations before an idle OpenMP thread sleeps; guess. With the higher default,
# spinning threads slow each other severely on a machine under load.
OPENMP_SPIN_COUNT = 10_000


class PlainHelpCommand(TyperCommand):
    """A command whose help shows FILE... instead of Typer's {FILE}... and <list[Path]>."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece) for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters: list[Any] = self.get_params(ctx)
        for kind in ("argument", "option"):
            records = [
                (item.get_help_record(ctx)[0] if kind == "option" else item.metavar, item.help)
                for item in parameters
                if item.param_type_name == kind
            ]
            if records:
                with formatter.section(f"{kind.capitalize()}s"):
                    formatter.write_dl(records)


def _print_version(is_set: bool) -> None:
    if is_set:
        from importlib.metadata import version

        console.print_result(f"subtool {version('subtool')}")
        raise typer.Exit


def _set_verbosity(parameter: typer.CallbackParam, is_set: bool) -> None:
    if is_set:
        setattr(console.verbosity, str(parameter.name), True)


def _create_verbosity_option(*names: str, help: str) -> Any:
    return typer.Option(False, *names, help=help, callback=_set_verbosity, expose_value=False)


def _declare_global_options(
    quiet: bool = _create_verbosity_option(
        "--quiet", "-q", help="Print only results, warnings and errors."
    ),
    debug: bool = _create_verbosity_option("--debug", help="Show the traceback of an error."),
    version: bool = typer.Option(
        False, "--version", help="Print the version.", callback=_print_version, is_eager=True
    ),
) -> None:
    """Transcribe video into professional-quality subtitles with Whisper.

    Examples:
      subtool make film.mkv
      subtool review film.mkv
      subtool check film.en.srt --preset netflix
    """


def _mark_preformatted_paragraphs(help: str) -> str:
    """Return `help` with Click's no-rewrap marker before each paragraph with indented lines."""
    paragraphs = inspect.cleandoc(help).split("\n\n")
    return "\n\n".join(
        f"\b\n{paragraph}" if "\n  " in f"\n{paragraph}" and "\b" not in paragraph else paragraph
        for paragraph in paragraphs
    )


def build_command() -> Any:
    app = typer.Typer(
        callback=_declare_global_options,
        rich_markup_mode=None,  # halves the startup time of --help
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in COMMANDS.items():
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = PlainHelpCommand
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=PlainHelpCommand)(command)
    root = typer.main.get_command(app)
    global_options = [option for option in root.params if option.name in ("quiet", "debug")]
    _configure_command_tree(root, global_options)
    return root


def _configure_command_tree(command: Any, global_options: list[Any]) -> None:
    """Format the help of `command` and its subcommands, and add `global_options` to each.

    This makes --quiet and --debug valid at any position on the command line.
    """
    command.help = _mark_preformatted_paragraphs(command.help or "")
    command.epilog = _mark_preformatted_paragraphs(command.epilog or "")
    for subcommand in getattr(command, "commands", {}).values():
        subcommand.params.extend(global_options)
        _configure_command_tree(subcommand, global_options)


def run_command(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit code."""
    console.verbosity.quiet = console.verbosity.debug = False
    try:
        exit_code = build_command().main(arguments, prog_name="subtool", standalone_mode=False)
    except SystemExit as system_exit:
        exit_code = system_exit.code
    except typer.TyperException as error:
        console.print_error(_format_usage_error(error))
        return UsageError.exit_code
    except SubtoolError as error:
        console.print_error(error)
        return error.exit_code
    except Exception as error:
        if console.verbosity.debug:
            raise
        console.print_error(_format_unexpected_error(error))
        return 1
    if exit_code == INTERRUPTED_EXIT_CODE:
        console.print_info("Interrupted.")
    return int(exit_code or 0)


def _format_usage_error(error: typer.TyperException) -> str:
    context, message = getattr(error, "ctx", None), error.format_message().removesuffix(".")
    command = context.command_path if context else "subtool"
    return f"{message[:1].lower()}{message[1:]} (see '{command} --help')"


def _format_unexpected_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    hint = "--debug shows the traceback; please report it"
    return f"unexpected {type(error).__name__}: {error} ({hint})"


def _raise_system_exit(signal_number: int, frame: object) -> NoReturn:
    """Unwind the stack on a signal, to stop child processes and delete temporary files."""
    raise SystemExit(128 + signal_number)


def main() -> NoReturn:
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # nohup ignores SIGHUP
            signal.signal(getattr(signal, name), _raise_system_exit)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows pipe would use a legacy code page
            stream.reconfigure(encoding="utf-8", errors="replace")
    gc.set_threshold(GC_THRESHOLD_ALLOCATIONS)
    os.environ.setdefault("GOMP_SPINCOUNT", str(OPENMP_SPIN_COUNT))
    exit_code = run_command(None if sys.argv[1:] else ["--help"])
    gc.freeze()  # skips the garbage collection at exit
    sys.exit(exit_code)
