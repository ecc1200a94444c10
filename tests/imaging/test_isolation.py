import multiprocessing
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.imaging.saving import chest, dicom
from uqcxr.errors import FilmError
from uqcxr.imaging import isolation, limits
from uqcxr.imaging.decoding import read_film

# The real program, with a decoder that faults or hangs in native code when a file tells it to.
FAULTY = """
import ctypes, sys, types
import numpy as np
from uqcxr.imaging.raster import Raster

def decode_dicom(data):
    if data.endswith(b"crash"):
        ctypes.string_at(0)
    if data.endswith(b"hang"):
        ctypes.PyDLL(None).sleep(600)
    if data.endswith(b"hog"):
        bytearray(4 * 10**9)
    print("Patient^Name", file=sys.stderr)
    print("Patient^Name")
    return Raster(np.ones((2, 2), np.uint8))

sys.modules["uqcxr.imaging.dicom"] = types.SimpleNamespace(decode_dicom=decode_dicom)
from uqcxr.imaging.decoder_process import main
main()
"""
FILE = bytes(128) + b"DICM"


@pytest.fixture
def faulty(monkeypatch):
    monkeypatch.setattr(isolation, "_PROGRAM", ("-c", FAULTY))
    decoders = isolation.Decoders()
    yield decoders
    decoders.close()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(b"crash", "crashed its decoder"), (b"hang", "longer than"), (b"hog", "too much memory")],
)
def test_a_decoders_fault_costs_one_file(faulty, monkeypatch, capfd, fault, cause):
    with monkeypatch.context() as patch:
        if fault == b"hang":
            patch.setattr(limits, "MAX_DECODING_SECONDS", 0.2)
        with pytest.raises(FilmError, match=cause):
            faulty.decode(FILE + fault)
    assert faulty.decode(FILE).values.sum() == 4
    assert capfd.readouterr() == ("", "")


def test_a_good_file_is_not_blamed_for_a_decoder_that_died_before_it(faulty):
    faulty.warm_up()
    (process,) = faulty._idle
    process.send_signal(signal.SIGKILL)
    assert faulty.decode(FILE).values.sum() == 4


def test_a_decoder_ends_when_its_parent_does(faulty):
    faulty.decode(FILE)
    (process,) = faulty._idle
    process.stdin.close()
    assert process.wait() == 0


def test_each_thread_gets_its_own_film():
    films = [np.roll(chest(), shift, axis=1) for shift in range(24)]
    with ThreadPoolExecutor(2) as pool:
        read = list(pool.map(read_film, map(dicom, films)))
    for film, each in zip(films, read, strict=True):
        assert np.array_equal(np.rint(each.pixels * 255), film)


def count_decoders(sender):
    sender.send(len(isolation.DECODERS._idle))


def test_a_forked_child_does_not_share_its_parents_decoders():
    read_film(dicom(chest()))
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    (child := context.Process(target=count_decoders, args=(sender,))).start()
    assert receiver.recv() == 0
    child.join()
    assert isolation.DECODERS._idle
