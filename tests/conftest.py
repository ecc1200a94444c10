import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
REAL_DATA = Path(os.environ.get("UQCXR_TEST_DATA", ROOT.parent / "shared" / "data"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Under CI a skip is a failure, except that of an accuracy test without the real films."""
    report = yield
    excused = "real_data" in item.fixturenames and not REAL_DATA.is_dir()
    if report.skipped and os.environ.get("CI") and not excused:
        report.outcome, report.longrepr = "failed", f"Skipped under CI: {report.longrepr}"
    return report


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
    if not REAL_DATA.is_dir():
        pytest.skip("needs real films: set UQCXR_TEST_DATA")
    return REAL_DATA.resolve()


@pytest.fixture(scope="session")
def analyzer(shared_cache):
    """The default bundle, loaded once."""
    import uqcxr
    from uqcxr.paths import DEFAULT_BUNDLE

    return uqcxr.load(DEFAULT_BUNDLE)
