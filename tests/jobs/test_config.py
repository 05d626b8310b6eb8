import pytest

from sdg.errors import UserError
from sdg.jobs.config import read_yaml

PLAIN = "lr: 1e-3\nsource: no\nseed: 010\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_settings_stay_text_however_the_file_is_saved(tmp_path, encoding, newline):
    (tmp_path / "settings.yaml").write_bytes(PLAIN.replace("\n", newline).encode(encoding))
    assert read_yaml(tmp_path / "settings.yaml") == {"lr": "1e-3", "source": "no", "seed": "010"}


@pytest.mark.parametrize(
    ("content", "message"),
    [(PLAIN.replace("source: ", "source:\xa0"), "line 2.*plain spaces"), (PLAIN + "lr: 1", "'lr' is given twice")],
)
def test_a_file_that_cannot_be_used_names_the_place(tmp_path, content, message):
    (tmp_path / "settings.yaml").write_bytes(content.encode())
    with pytest.raises(UserError, match=message):
        read_yaml(tmp_path / "settings.yaml")
