"""The program that `isolation` starts: it decodes one file after another until its input ends."""

import faulthandler
import os
import pickle
import sys
from contextlib import suppress

from uqcxr.errors import FilmError
from uqcxr.imaging.dicom import decode_dicom
from uqcxr.imaging.limits import MAX_DECODING_BYTES
from uqcxr.imaging.pictures import decode_picture
from uqcxr.imaging.raster import Raster
from uqcxr.imaging.signatures import kind_of


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    # Decoders print and warn, at times with a tag's value, which may name a patient.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    _limit_resources()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_decode(*pickle.load(sys.stdin.buffer)), replies, protocol=5)
            replies.flush()


def _decode(data: bytes, seconds: float) -> Raster | FilmError:
    kind = kind_of(data)
    # This watchdog needs no GIL, so it also ends a native decoder that hangs.
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        if kind == "DICOM":
            return decode_dicom(data)
        return decode_picture(data, str(kind))
    except FilmError as error:
        return error
    except MemoryError:
        return FilmError(f"The {kind} file takes too much memory to decode.")
    except Exception as error:
        return FilmError(f"The {kind} file is damaged ({type(error).__name__}). Export it again.")
    finally:
        faulthandler.cancel_dump_traceback_later()


def _limit_resources() -> None:
    if sys.platform != "win32":
        import resource

        # A core dump would leave a patient's film on disk.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # This fails where a lower limit is in force already.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_DECODING_BYTES, MAX_DECODING_BYTES))


if __name__ == "__main__":
    main()
