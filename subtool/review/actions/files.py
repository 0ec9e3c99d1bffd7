"""Commands that save, export, reload and close the file."""

from os.path import expanduser
from pathlib import Path

from msgspec.structs import asdict

from subtool.files import parse_output_path
from subtool.review.screens.dialogs import ChoiceDialog, FormDialog, FormField
from subtool.review.screens.editor import EditorScreen


def save_file(screen: EditorScreen) -> None:
    session = screen.session
    screen.autosave.flush_changes()
    result = screen.open_document.save_document(session.document, session.nearest_cue_index)
    screen.show_message(result.message, result.is_warning)
    screen.has_unsaved_edits = False
    screen.update_title_bar()
    screen.resume_typing()


def open_export_dialog(screen: EditorScreen) -> None:
    def export_files(formats: str, output: str) -> list[Path]:
        screen.autosave.flush_changes()
        expanded = expanduser(output.strip())  # noqa: PTH111  (Path would drop a trailing slash)
        output_path = parse_output_path(expanded) if expanded else None
        return screen.open_document.export_document(screen.session.document, formats, output_path)

    def report_paths(paths: list[Path]) -> None:
        screen.show_message(f"Wrote {', '.join(path.name for path in paths)}")

    fields = [
        FormField("Formats", placeholder="srt, vtt, ass, ttml, sbv, txt, json"),
        FormField("To", placeholder="a file or directory; empty for this file's directory"),
    ]
    screen.show_dialog(FormDialog("Export", fields, export_files), report_paths)


def open_reload_dialog(screen: EditorScreen) -> None:
    def handle_choice(option_index: int) -> None:
        if option_index:
            screen.autosave.flush_changes()
            document = screen.open_document.reload_document()
            fields = asdict(document)
            for name, detected_value in screen.media.detected_fields.items():
                fields[name] = fields[name] or detected_value
            screen.apply_edit("reload", document)
            screen.session.preset = screen.open_document.preset
            screen.session.update_metadata(**fields)
            screen.handle_document_change()
            undo_key = screen.keymap.get_key_label("undo")
            screen.show_message(f"Reloaded; {undo_key} restores your version")

    options = [("Keep my version", ""), ("Load the version on disk", "")]
    dialog = ChoiceDialog(f"Reload {screen.open_document.path.name}", options)
    screen.show_dialog(dialog, handle_choice)


def stop_or_close_editor(screen: EditorScreen) -> None:
    """Stop playback, or else clear the selected range, or else return to any file list."""
    if screen.player.is_playing:
        screen.playback.set_playhead()
    elif screen.session.has_range:
        screen.go_to_row(screen.session.cursor)
    elif screen.has_file_list:
        screen.autosave.flush_changes()
        screen.dismiss()


def quit_app(screen: EditorScreen) -> None:
    """Autosave and quit. The first time that the autosave fails, show a warning instead."""
    autosave = screen.autosave
    if autosave.flush_changes() or autosave.has_warned_on_quit:
        screen.app.exit()
    else:
        autosave.has_warned_on_quit = True
        screen.show_message(
            f"{autosave.error}. Export your edits, or quit again to discard them", is_warning=True
        )
