"""The `subtool presets` command."""

from typing import Annotated

from typer import Argument

from subtool.cli import console


def run_presets_command(
    name: Annotated[
        str | None, Argument(metavar="NAME|FILE", help="The preset to print as TOML.")
    ] = None,
) -> None:
    """List the presets, or print one as TOML to use as a template.

    A preset contains only the keys that differ from the preset it extends. 'default' has every key.

    Examples:
      subtool presets
      subtool presets netflix > house.toml
    """
    from subtool.preset import list_preset_names, load_preset, read_preset_text

    if name:
        console.print_results((), read_preset_text(name).splitlines())
        return
    preset_names = list_preset_names()
    name_width = max(map(len, preset_names))
    for preset_name in preset_names:
        console.print_result(f"{preset_name:{name_width}}  {load_preset(preset_name).description}")
