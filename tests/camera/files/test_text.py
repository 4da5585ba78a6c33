import pytest

from camera.files.text import read_text
from inspection.records import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_is_read_as_windows_saves_it(tmp_path, encoding, end):
    (path := tmp_path / "a").write_bytes(f"划痕{end}{end}b".encode(encoding))
    assert read_text(path, 100) == "划痕\n\nb"


@pytest.mark.parametrize(
    ("data", "message"), [("a\n划痕".encode("gbk"), "line 2 is not UTF-8"), (b"a" * 101, "limit")]
)
def test_other_text_is_refused_with_its_cause(tmp_path, data, message):
    (path := tmp_path / "a").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_text(path, 100)
