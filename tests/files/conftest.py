import pytest

from tests.labeling.helpers import drawn_study, outputs


@pytest.fixture
def study(tmp_path):
    table = outputs(16)
    return drawn_study(tmp_path / "study", table=table.assign(output=table.output.str[19:]), draw=8)


@pytest.fixture
def contents():
    def read(folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        return {str(path.relative_to(folder)): path.read_bytes() for path in files}

    return read
