import threading
import time

from subtool.batch.watching import LibraryWatcher


def test_file_is_ready_once_and_only_after_it_stops_growing(tmp_path):
    (existing_file := tmp_path / "old.mkv").write_bytes(b"whole")
    new_file = tmp_path / "season" / "new.mkv"

    def write_file_slowly():
        new_file.parent.mkdir()
        with new_file.open("wb", buffering=0) as file:
            for _ in range(30):
                file.write(b"x")
                time.sleep(0.05)

    watcher, ready_files = LibraryWatcher([tmp_path], min_stable_seconds=1), []
    for iteration, _ in enumerate(watcher.watch_changes()):
        if not iteration:
            threading.Thread(target=write_file_slowly).start()
        ready_files += [
            (media, media.stat().st_size)
            for media in tmp_path.rglob("*.mkv")
            if watcher.is_ready(media)
        ]
        if new_file in dict(ready_files):
            break
    assert ready_files == [(existing_file, 5), (new_file, 30)]
