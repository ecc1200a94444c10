import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session", autouse=True)
def shared_cache():
    """Compile the members once for all tests and runs, away from the user's own cache."""
    os.environ.setdefault("UQCXR_CACHE", str(ROOT / ".uqcxr_cache"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keep every test out of the user's data folder."""
    monkeypatch.setenv("UQCXR_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("UQCXR_BUNDLE", raising=False)
    monkeypatch.delenv("UQCXR_DATABASE_URL", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real, labelled films, which the project does not hold."""
    folder = Path(os.environ.get("UQCXR_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs real films: set UQCXR_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def analyzer(shared_cache):
    """The default bundle, loaded once."""
    import uqcxr
    from uqcxr.paths import DEFAULT_BUNDLE

    return uqcxr.load(DEFAULT_BUNDLE)
