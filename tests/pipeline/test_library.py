from subtool.pipeline.library import walk_directories


def test_walk_lists_visible_media_once_and_prefers_real_paths_to_symlinks(tmp_path):
    root = tmp_path / "library"
    names = "A.MKV b.Mp3 ._A.MKV .c.mp4 mkv n.txt z/d.avi .trash/e.mkv z/@eaDir/f.mp4"
    for name in [*names.split(), "../elsewhere/g.wav", "../outside.mkv"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    links = {"z/loop": root, "alias": root / "z", "up": tmp_path, "more": tmp_path / "elsewhere"}
    links |= {"self.mkv": root / "self.mkv", "dangling.mkv": root / "gone"}
    for name, target in links.items():
        (root / name).symlink_to(target)

    media_paths = [
        (listing.path / name).relative_to(root).as_posix()
        for listing in walk_directories(root)
        for name in listing.media_names
    ]
    assert media_paths == ["A.MKV", "b.Mp3", "z/d.avi", "more/g.wav"]
