import pytest

from tests.generated import write_data


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Too few of val's patients have any finding for a member's skill to be judged."""
    return write_data(tmp_path_factory.mktemp("data"), train=80, val=30, test=6)
