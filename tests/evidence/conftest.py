import pytest

from tests.evidence.made_up import write_bundle
from uqcxr.evidence.loading import from_bundle


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "bundle")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return from_bundle(write_bundle(tmp_path_factory.mktemp("bundle")))
