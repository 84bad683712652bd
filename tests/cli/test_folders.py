from feedline._cli.folders import files_below


def test_linked_folders_are_entered_once_and_clutter_is_left_out(tmp_path):
    for name in (
        "all/cat/a.JPG",
        "all/cat/._a.jpg",
        "all/cat/a.txt",
        "subset/__MACOSX/b.jpg",
        "subset/c.jpg",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "subset/cat").symlink_to(tmp_path / "all/cat")
    (tmp_path / "all/cat/loop").symlink_to(tmp_path / "subset")
    found = list(files_below(str(tmp_path / "subset"), (".jpg",)))
    assert found == [str(tmp_path / "subset/c.jpg"), str(tmp_path / "subset/cat/a.JPG")]
