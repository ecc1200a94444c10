"""Other people's programs, which judge the exports."""

import shutil
import subprocess

import pytest


def installed(program):
    """Debian keeps servers in sbin, and a virtual environment has its own `storescu`."""
    if not (found := shutil.which(program, path="/usr/bin:/usr/sbin") or shutil.which(program)):
        pytest.skip(f"needs {program}")
    return found


def run(program, *words):
    command = [installed(program), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300)
    return done.stdout + done.stderr


def assert_valid_dicom(data, folder):
    (folder / "judged.dcm").write_bytes(data)
    verdict = run("dciodvfy", folder / "judged.dcm").splitlines()
    assert {"ComprehensiveSR", "SCImage"} & set(verdict)
    assert [line for line in verdict if line.startswith("Error")] == []
