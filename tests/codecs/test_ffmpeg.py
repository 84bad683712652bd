import av

from feedline._codecs.ffmpeg import open_container
from tests.support import videos


def test_a_tag_that_is_not_utf8_does_not_keep_a_file_shut(tmp_path):
    videos.record(path := tmp_path / "a.mp4", times=range(3))
    content = path.read_bytes()
    assert b"VideoHandler" in content
    path.write_bytes(content.replace(b"VideoHandler", b"Vid\xe9oHandler"))
    with open_container(av, str(path)) as file:
        assert len(list(file.decode(video=0))) == 3
        assert file.streams.video[0].metadata["handler_name"].startswith("Vid")
