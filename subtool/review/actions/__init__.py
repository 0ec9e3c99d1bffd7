"""Every command of the editor with its keys. The help, palette and footer are made from this."""

from functools import partial as with_

from subtool.review.actions import (
    files,
    navigation,
    playback,
    retranscription,
    text_editing,
    timing,
)
from subtool.review.keymap import Command

# fmt: off
GROUPS = {
    "Move": [
        Command("down", "down", "Next cue", with_(navigation.step, rows=1)),
        Command("up", "up", "Previous cue", with_(navigation.step, rows=-1)),
        Command("page_down", "pagedown", "A page down", with_(navigation.page, pages=1)),
        Command("page_up", "pageup", "A page up", with_(navigation.page, pages=-1)),
        Command("first", "home", "First cue", with_(navigation.to_end, last=False)),
        Command("last", "end", "Last cue", with_(navigation.to_end, last=True)),
        Command("next_flag", "n f2", "Next flag", with_(navigation.to_flag, direction=1)),
        Command("previous_flag", "N", "Previous flag", with_(navigation.to_flag, direction=-1)),
        Command("uncued", "v", "Next speech that has no cue", navigation.to_uncued_speech),
        Command("find", "/ ctrl+f", "Find text", navigation.find),
        Command("find_next", "f f3", "Find next", with_(navigation.find_next, direction=1)),
        Command("find_previous", "F", "Find previous", with_(navigation.find_next, direction=-1)),
        Command("go_to", "g ctrl+g", "Go to a time or a cue", navigation.go_to),
    ],
    "Hear": [
        Command("play", "space f5", "Play the cue, or stop", playback.play_cue, keeps_typing=True),
        Command("play_on", "p", "Play on, the list following", playback.play_on),
        Command("loop", "r f6", "Loop the cue", playback.loop, keeps_typing=True),
        Command("hear_start", "[ f7", "Hear the start", playback.hear_start, keeps_typing=True),
        Command("hear_end", "] f8", "Hear the end", playback.hear_end, keeps_typing=True),
        Command("rewind", "left", "Playhead back", with_(playback.move_playhead, columns=-1)),
        Command("forward", "right", "Playhead forward", with_(playback.move_playhead, columns=1)),
        Command("frame_back", "shift+left", "Playhead a frame back",
                with_(playback.move_playhead, frames=-1)),
        Command("frame_on", "shift+right", "Playhead a frame on",
                with_(playback.move_playhead, frames=1)),
        Command("zoom_in", "+ =", "Zoom the waveform in", with_(playback.zoom, steps=1)),
        Command("zoom_out", "-", "Zoom the waveform out", with_(playback.zoom, steps=-1)),
    ],
    "Type": [
        Command("edit", "enter e", "Edit the text", text_editing.edit, only="list"),
        Command("commit", "enter", "Commit and go on", text_editing.commit, only="typing"),
        Command("commit_and_edit", "tab", "Commit and edit the next",
                with_(text_editing.commit, typing_on=True), only="typing"),
        Command("done", "escape", "Commit and stay", lambda ui: None, only="typing"),
        Command("new_line", "ctrl+n shift+enter ctrl+j", "Break the line", text_editing.new_line,
                only="typing", keeps_typing=True),
    ],
    "Shape": [
        Command("split", "s f4", "Split at the cursor or playhead", text_editing.split),
        Command("merge", "m", "Merge with the next cue", text_editing.merge),
        Command("merge_back", "M", "Merge with the previous", with_(text_editing.merge, backwards=True)),
        Command("word_to_next", ".", "Last word to the next cue", text_editing.word_to_next),
        Command("word_to_previous", ",", "First word to the previous", text_editing.word_to_previous),
        Command("word_from_next", "<", "Take the next cue's first word", text_editing.word_from_next),
        Command("word_from_previous", ">", "Take the previous cue's last",
                text_editing.word_from_previous),
        Command("rebreak", "b ctrl+b", "Rebreak the lines", text_editing.rebreak),
        Command("insert", "a insert", "Add a cue", text_editing.insert),
        Command("delete", "d delete", "Delete the cue", text_editing.delete),
        Command("italics", "I", "Italics", text_editing.italics),
        Command("dashes", "D", "Two-speaker dashes", text_editing.dashes),
        Command("replace", "H ctrl+r", "Replace everywhere", text_editing.replace),
    ],
    "Time": [
        Command("in_earlier", "h", "In a frame earlier",
                with_(timing.nudge, edge="start", frames=-1)),
        Command("in_later", "j", "In a frame later", with_(timing.nudge, edge="start", frames=1)),
        Command("out_earlier", "k", "Out a frame earlier",
                with_(timing.nudge, edge="end", frames=-1)),
        Command("out_later", "l", "Out a frame later", with_(timing.nudge, edge="end", frames=1)),
        Command("set_in", "i", "In at the playhead", with_(timing.set_edge, edge="start")),
        Command("set_out", "o", "Out at the playhead", with_(timing.set_edge, edge="end")),
        Command("snap_speech", "w", "Snap to the speech", timing.snap_to_speech),
        Command("snap_in", "t", "In on a shot change", with_(timing.snap_to_shot, edge="start")),
        Command("snap_out", "T", "Out at a shot change", with_(timing.snap_to_shot, edge="end")),
        Command("shift", "S", "Shift everything from here", timing.shift),
    ],
    "Judge": [
        Command("check", "c", "Mark as checked", text_editing.check),
        Command("restore", "R", "Restore what a guard removed", text_editing.restore),
        Command("listen_again", "L", "Listen again with another model", retranscription.listen_again),
    ],
    "File": [
        Command("undo", "u ctrl+z", "Undo", text_editing.undo),
        Command("redo", "U ctrl+y", "Redo", with_(text_editing.undo, redo=True)),
        Command("save", "ctrl+s", "Save", files.save),
        Command("export", "x", "Export to any format", files.export),
        Command("reload", "", "Reload the file from disk", files.reload),
        Command("back", "escape", "Stop, or back to the folder", files.back, only="list"),
        Command("palette", "ctrl+p :", "Command palette",
                lambda ui: ui.app.action_command_palette()),
        Command("help", "? f1", "Help", lambda ui: ui.open_help()),
        Command("quit", "ctrl+q ctrl+c", "Quit", files.quit),
    ],
}

# The footer's keys for each situation, the most useful first: a narrow screen shows fewer.
HINTS = {
    "cue": {
        "edit": "edit", "play": "play", "next_flag": "flag", "check": "check", "save": "save",
        "quit": "quit", "split": "split", "merge": "merge", "undo": "undo", "play_on": "play on",
        "loop": "loop", "snap_speech": "snap", "find": "find", "export": "export",
        "palette": "commands",
    },
    "typing": {
        "commit": "next", "done": "done", "new_line": "new line", "split": "split", "play": "play",
        "loop": "loop", "commit_and_edit": "edit next", "hear_start": "hear start",
        "hear_end": "hear end", "rebreak": "rebreak",
    },
    "spot": {
        "play": "play", "edit": "add a cue", "listen_again": "listen again",
        "check": "leave empty", "next_flag": "flag", "save": "save", "quit": "quit",
    },
    "removed": {
        "play": "play", "restore": "restore", "check": "leave out", "next_flag": "flag",
        "listen_again": "listen again", "save": "save", "quit": "quit",
    },
}
# fmt: on
COMMANDS = [command for group in GROUPS.values() for command in group]
