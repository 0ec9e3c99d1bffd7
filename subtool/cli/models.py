"""The `subtool models` command."""

from typing import Annotated

import typer

from subtool.cli import console
from subtool.files import MEGABYTE

ModelNames = Annotated[
    list[str],
    typer.Argument(
        metavar="NAME", help="A model size, such as small, or a Hugging Face repository."
    ),
]
DEFAULT_MODEL_NOTES = {
    "turbo": "default",
    "medium": "default for --translate on a CPU",
    "large-v3": "default for --translate on a GPU",
}

models_app = typer.Typer(invoke_without_command=True)


@models_app.callback()
def run_models_command(context: typer.Context) -> None:
    """List, download and remove Whisper models.

    A model is downloaded on first use and works offline after that. --model also accepts any
    Hugging Face repository or directory that contains a Whisper model in safetensors format.

    Examples:
      subtool models
      subtool models download small
      subtool models remove small
    """
    if context.invoked_subcommand is None:
        list_models()


@models_app.command("list")
def list_models() -> None:
    """List the models, with their sizes and download status.

    Examples:
      subtool models list
    """
    from subtool.whisper import store
    from subtool.whisper.catalog import STANDARD_MODELS

    downloaded_sizes = store.list_downloaded_models()
    sizes = {name: spec.download_mb * MEGABYTE for name, spec in STANDARD_MODELS.items()}
    sizes |= downloaded_sizes
    name_width = max(map(len, sizes))
    console.print_result(f"{'Model':{name_width}}  {'Size':>7}  Downloaded  Notes")
    for name, size_bytes in sizes.items():
        downloaded_label = "yes" if name in downloaded_sizes else "no"
        notes = [DEFAULT_MODEL_NOTES.get(name)]
        if name.endswith(".en"):
            notes = ["English only"]
        elif name in STANDARD_MODELS and not STANDARD_MODELS[name].can_translate:
            notes.append("cannot translate")
        row = f"{name:{name_width}}  {_format_size(size_bytes):>7}  {downloaded_label:10}  "
        console.print_result((row + "; ".join(filter(None, notes))).rstrip())
    total_size = _format_size(sum(downloaded_sizes.values()))
    console.print_info(f"{total_size} in {store.get_cache_directory()}")


@models_app.command("download")
def download_models(names: ModelNames) -> None:
    """Download models for offline use, with the small models that they need.

    Examples:
      subtool models download turbo medium
    """
    from subtool.whisper.catalog import select_model
    from subtool.whisper.store import ensure_required_models

    for name in [select_model(name) for name in names]:
        with console.show_progress(f"Downloading {name}") as on_progress:
            model_directory = ensure_required_models(name, on_progress)
        console.print_result(model_directory)


@models_app.command("remove")
def remove_models(names: ModelNames) -> None:
    """Delete downloaded models, including incomplete or corrupt ones.

    They are deleted from the Hugging Face cache, which other programs may share.

    Examples:
      subtool models remove medium
    """
    from subtool.whisper import store
    from subtool.whisper.catalog import resolve_model_name

    for name in dict.fromkeys([resolve_model_name(name) for name in names]):
        store.remove_model(name)
        console.print_info(f"Removed {name}.")


def _format_size(size_bytes: int) -> str:
    megabytes = round(size_bytes / MEGABYTE)
    return f"{megabytes} MB" if megabytes < 1000 else f"{megabytes / 1000:.1f} GB"
