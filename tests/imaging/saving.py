"""One 8-bit film, saved in every way that people and machines save films."""

import io
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import cv2
import gdcm
import numpy as np
import pydicom
import tifffile
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import encapsulate

from uqcxr.examples import offline_example

PYDICOM_DATA = offline_example().path.parent
PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


@cache
def chest(width=236, height=250):
    """A real chest radiograph in 8 bits, made without the code under test."""
    stored = pydicom.dcmread(offline_example().path).pixel_array
    small = cv2.resize(stored, (width, height), interpolation=cv2.INTER_AREA).astype(float)
    return np.rint(255 * (small.max() - small) / np.ptp(small)).astype(np.uint8)


def picture(image, kind="PNG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(saved := io.BytesIO(), kind, **options)
    return saved.getvalue()


def tiff(values, **options):
    tifffile.imwrite(saved := io.BytesIO(), values, **options)
    return saved.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", method) as archive:
        for name, data in files.items() if isinstance(files, dict) else files:
            archive.writestr(name, data)
    return saved.getvalue()


def dataset(values, photometric="MONOCHROME2", bits=None, **tags):
    made = Dataset()
    made.file_meta = FileMetaDataset()
    made.SOPClassUID, made.Modality = uid.DigitalXRayImageStorageForPresentation, "DX"
    made.set_pixel_data(values, photometric, bits or 8 * values.itemsize)
    made.update(tags)
    return made


def written(made, syntax=None):
    if syntax:
        made.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(saved := io.BytesIO(), made, enforce_file_format=True)
    return saved.getvalue()


def dicom(*args, **tags):
    return written(dataset(*args, **tags))


def compressed(made, syntax, **options):
    made.compress(syntax, **options)
    return written(made)


def wrapped(made, codestream, syntax):
    made.PixelData = encapsulate([codestream])
    made["PixelData"].VR = "OB"
    return written(made, syntax)


def jpeg_lossless(made):
    return _by_gdcm(made, gdcm.TransferSyntax.JPEGLosslessProcess14_1)


def jpeg_ls(made, error=0):
    codec, syntaxes = gdcm.JPEGLSCodec(), gdcm.TransferSyntax
    codec.SetLossless(not error)
    codec.SetLossyError(error)
    return _by_gdcm(made, syntaxes.JPEGLSNearLossless if error else syntaxes.JPEGLSLossless, codec)


def _by_gdcm(made, syntax, codec=None):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "film.dcm")).write_bytes(written(made))
        reader, writer = gdcm.ImageReader(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change = gdcm.ImageChangeTransferSyntax()
        change.SetTransferSyntax(gdcm.TransferSyntax(syntax))
        if codec:
            change.SetUserCodec(codec)
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        return path.read_bytes()


def table(entries, first=0, bits=16, count=None):
    """A LUT sequence of one item (PS3.3 C.11.1.1.1)."""
    item = Dataset()
    count = len(entries) if count is None else count
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [count % 2**16, first, bits])
    item.add_new("LUTData", "OW", np.asarray(entries, "<u1" if bits == 8 else "<u2").tobytes())
    return [item]


def window(black, white):
    """The linear window that shows these two values as black and white (C.11.2.1.2.1)."""
    return {"WindowCenter": (black + white + 1) / 2, "WindowWidth": white - black + 1}


def deep(film, bits=12):
    return np.rint(film / 255 * (2**bits - 1)).astype(np.uint16)


def rgb(film, *more):
    return np.dstack([film, film, film, *more])


def _oriented(film, orientation, kind):
    undo = {
        2: Image.Transpose.FLIP_LEFT_RIGHT,
        3: Image.Transpose.ROTATE_180,
        4: Image.Transpose.FLIP_TOP_BOTTOM,
        5: Image.Transpose.TRANSPOSE,
        6: Image.Transpose.ROTATE_90,
        7: Image.Transpose.TRANSVERSE,
        8: Image.Transpose.ROTATE_270,
    }
    exif = Image.Exif()
    exif[274] = orientation
    options = {"JPEG": {"quality": 95}, "WEBP": {"lossless": True, "method": 0}}.get(kind, {})
    return picture(Image.fromarray(film).transpose(undo[orientation]), kind, exif=exif, **options)


def _shuffled_palette(film):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[film])
    image.putpalette(np.repeat(order, 3).tobytes())
    return image


def _with_nan(film):
    values = (film / 255).astype(np.float32)
    values[film == 0] = np.nan
    return values


def _big_endian(film):
    made = dataset(deep(film), bits=12)
    made.PixelData = deep(film).astype(">u2").tobytes()
    return written(made, uid.ExplicitVRBigEndian)


def _bare(film):
    made = dataset(deep(film), bits=12)
    del made.file_meta
    pydicom.dcmwrite(saved := io.BytesIO(), made, implicit_vr=True)
    return saved.getvalue()


def _ybr(film):
    return np.dstack([film, *[np.full_like(film, 128)] * 2])


def _planar(film, said=1):
    made = dataset(rgb(film), "RGB", PlanarConfiguration=said)
    made.PixelData = np.stack([film] * 3).tobytes()
    return written(made)


def _palette_dicom(film):
    made = dataset(255 - film, "PALETTE COLOR")
    for colour in ("Red", "Green", "Blue"):
        made.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        entries = np.arange(255, -1, -1, dtype="<u2") * 257
        made.add_new(f"{colour}PaletteColorLookupTableData", "OW", entries.tobytes())
    return written(made)


def _with_words(film, words, **tags):
    made = dataset(deep(film), bits=12, **tags)
    made.PixelData = words.astype("<u2").tobytes()
    return written(made)


def _float_dicom(film):
    made = dataset(deep(film), BitsAllocated=32)
    del made.PixelData, made.BitsStored, made.HighBit, made.PixelRepresentation
    made.FloatPixelData = (film / 255).astype("<f4").tobytes()
    return written(made)


def _rooted(film):
    """Stored values that only `_SQUARES` turns back into the film."""
    return np.rint(np.sqrt(film / 255) * 4095).astype(np.uint16)


def _logits(film):
    shades = np.clip(film / 255, 0.001, 0.999)
    return np.rint(2048 + 250 * np.log(shades / (1 - shades))).astype(np.uint16)


def _signed(film):
    return deep(film).astype(np.int16) - 2048


_SQUARES = np.rint((np.arange(4096) / 4095) ** 2 * 65535)
_TURNED = [(274, "H", 1, 6, True)]

LOSSLESS = {
    "png": picture,
    "png rgb": lambda f: picture(rgb(f)),
    "png alpha": lambda f: picture(rgb(f, np.full_like(f, 255))),
    "png alpha of 0": lambda f: picture(rgb(f, np.zeros_like(f))),
    "png uneven alpha": lambda f: picture(rgb(f, f[::-1] // 2 + 100)),
    "png grey and alpha": lambda f: picture(np.dstack([f, np.full_like(f, 200)])),
    "png palette": lambda f: picture(_shuffled_palette(f)),
    "png palette, transparent": lambda f: picture(_shuffled_palette(f), transparency=7),
    "png 10 bits": lambda f: picture(deep(f, 10)),
    "png 12 bits": lambda f: picture(deep(f)),
    "png 16 bits": lambda f: picture(deep(f, 16)),
    "png 8 bits in 16": lambda f: picture(f.astype(np.uint16)),
    "png 12-bit rgb": lambda f: cv2.imencode(".png", rgb(deep(f)))[1].tobytes(),
    "png exif": lambda f: _oriented(f, 6, "PNG"),
    "bmp": lambda f: picture(f, "BMP"),
    "bmp rgb": lambda f: picture(rgb(f), "BMP"),
    "gif": lambda f: picture(f, "GIF"),
    "jpeg 2000": lambda f: picture(deep(f, 16), "JPEG2000"),
    "webp lossless": lambda f: picture(f, "WEBP", lossless=True, method=0),
    "webp exif": lambda f: _oriented(f, 8, "WEBP"),
    "tiff": tiff,
    "tiff lzw": lambda f: picture(f, "TIFF", compression="tiff_lzw"),
    "tiff cmyk": lambda f: picture(Image.fromarray(rgb(f)).convert("CMYK"), "TIFF"),
    "tiff 12 bits": lambda f: tiff(deep(f)),
    "tiff big endian": lambda f: tiff(deep(f, 16), byteorder=">"),
    "tiff tiled and deflated": lambda f: tiff(deep(f), tile=(64, 64), compression="zlib"),
    "tiff signed": lambda f: tiff(_signed(f)),
    "tiff 32 bits": lambda f: tiff(f.astype(np.uint32) * 0x01010101),
    "tiff 12-bit rgb": lambda f: tiff(rgb(deep(f))),
    "tiff white is zero": lambda f: tiff(255 - f, photometric="miniswhite"),
    "tiff 16-bit white is zero": lambda f: tiff(65535 - deep(f, 16), photometric="miniswhite"),
    "tiff float": lambda f: tiff((f / 255).astype(np.float32)),
    "tiff float to 255": lambda f: tiff(f.astype(np.float32)),
    "tiff float standardised": lambda f: tiff(((f - f.mean()) / f.std()).astype(np.float32)),
    "tiff float with NaN": lambda f: tiff(_with_nan(f)),
    "tiff float big endian": lambda f: tiff((f / 255).astype(np.float32), byteorder=">"),
    "tiff double": lambda f: tiff(f / 255),
    "tiff float rgb": lambda f: tiff(rgb(f / 255).astype(np.float32), photometric="rgb"),
    "tiff exif": lambda f: _oriented(f, 6, "TIFF"),
    "tiff 12-bit exif": lambda f: tiff(np.rot90(deep(f)), extratags=_TURNED),
    "tiff 12-bit rgb exif": lambda f: tiff(np.rot90(rgb(deep(f))), extratags=_TURNED),
    "tiff with a preview": lambda f: picture(
        f, "TIFF", save_all=True, append_images=[Image.fromarray(f[::4, ::4])]
    ),
    "dicom 8 bits": dicom,
    "dicom 12 bits": lambda f: dicom(deep(f), bits=12),
    "dicom 12 bits said to be 16": lambda f: dicom(deep(f)),
    "dicom 16 bits said to be 12": lambda f: dicom(deep(f, 16), BitsStored=12, HighBit=11),
    "dicom unsigned said to be signed": lambda f: dicom(deep(f, 16), PixelRepresentation=1),
    "dicom signed said to be unsigned": lambda f: dicom(_signed(f), PixelRepresentation=0),
    "dicom cr": lambda f: dicom(
        deep(f), Modality="CR", SOPClassUID=uid.ComputedRadiographyImageStorage
    ),
    "dicom secondary capture": lambda f: dicom(
        rgb(f), "RGB", Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage
    ),
    "dicom planar rgb": _planar,
    "dicom ybr": lambda f: dicom(_ybr(f), "YBR_FULL"),
    "dicom ybr said to be rgb": lambda f: dicom(_ybr(f), "RGB"),
    "dicom rgb said to be ybr": lambda f: dicom(rgb(f), "YBR_FULL"),
    "dicom rle of rgb said to be ybr": lambda f: compressed(
        dataset(rgb(f), "YBR_FULL"), uid.RLELossless
    ),
    "dicom planes said to be pixels": lambda f: _planar(f, said=0),
    "dicom pixels said to be planes": lambda f: dicom(rgb(f), "RGB", PlanarConfiguration=1),
    "dicom palette": _palette_dicom,
    "dicom float": _float_dicom,
    "dicom monochrome1": lambda f: dicom(4095 - deep(f), "MONOCHROME1", 12),
    "dicom monochrome1, inverse, window": lambda f: dicom(
        5095 - deep(f), "MONOCHROME1", PresentationLUTShape="INVERSE", **window(1000, 5095)
    ),
    "dicom monochrome1, table": lambda f: dicom(
        _rooted(255 - f), "MONOCHROME1", 12, VOILUTSequence=table(_SQUARES)
    ),
    "dicom inverse": lambda f: dicom(4095 - deep(f), PresentationLUTShape="INVERSE"),
    "dicom signed": lambda f: dicom(_signed(f), bits=12),
    "dicom rescale": lambda f: dicom(
        deep(f), RescaleSlope=2, RescaleIntercept=-1024, **window(-1024, 7166)
    ),
    "dicom negative slope": lambda f: dicom(4095 - deep(f), RescaleSlope=-1, RescaleIntercept=4095),
    "dicom slope of 0": lambda f: dicom(deep(f), RescaleSlope=0, RescaleIntercept=0),
    "dicom modality table": lambda f: dicom(_rooted(f), ModalityLUTSequence=table(_SQUARES)),
    "dicom voi table": lambda f: dicom(_rooted(f), VOILUTSequence=table(_SQUARES)),
    "dicom 8-bit voi table": lambda f: dicom(
        _rooted(f), VOILUTSequence=table(np.rint(_SQUARES / 257), bits=8)
    ),
    "dicom voi table of 65536": lambda f: dicom(
        _rooted(f) * 16, VOILUTSequence=table(np.repeat(_SQUARES, 16))
    ),
    "dicom signed voi table, implicit": lambda f: written(
        dataset(_rooted(f).astype(np.int16) - 2048, VOILUTSequence=table(_SQUARES, -2048)),
        uid.ImplicitVRLittleEndian,
    ),
    "dicom empty voi sequence": lambda f: dicom(deep(f), VOILUTSequence=[]),
    "dicom empty voi item": lambda f: dicom(deep(f), VOILUTSequence=[Dataset()]),
    "dicom empty voi table": lambda f: dicom(deep(f), VOILUTSequence=table([], count=4096)),
    "dicom flat voi table": lambda f: dicom(deep(f), VOILUTSequence=table([4095] * 4096)),
    "dicom saturating voi table": lambda f: dicom(deep(f), VOILUTSequence=table(range(256))),
    "dicom half-saturating voi table": lambda f: dicom(
        deep(f), VOILUTSequence=table(np.minimum(np.arange(4096) * 2, 4095)), **window(0, 4095)
    ),
    "dicom window": lambda f: dicom(deep(f) + 9000, **window(9000, 13095)),
    "dicom exact window": lambda f: dicom(
        f, VOILUTFunction="LINEAR_EXACT", WindowCenter=127.5, WindowWidth=255
    ),
    "dicom sigmoid window": lambda f: dicom(
        _logits(f), VOILUTFunction="SIGMOID", WindowCenter=2048, WindowWidth=1000
    ),
    "dicom several windows": lambda f: dicom(
        deep(f), WindowCenter=[2048, 500], WindowWidth=[4096, 300]
    ),
    "dicom narrow window first": lambda f: dicom(
        deep(f), WindowCenter=[500, 2048], WindowWidth=[300, 4096]
    ),
    "dicom window off the film": lambda f: dicom(deep(f), **window(30000, 34000)),
    "dicom window far too wide": lambda f: dicom(deep(f), **window(0, 65535)),
    "dicom window of no width": lambda f: dicom(deep(f), WindowCenter=0, WindowWidth=0),
    "dicom blank window": lambda f: dicom(deep(f), WindowCenter="", WindowWidth=""),
    "dicom overlay in the high bits": lambda f: _with_words(f, deep(f) | (f[::-1] > 200) * 2**15),
    "dicom high bit at the top": lambda f: _with_words(f, deep(f) * 16, HighBit=15),
    "dicom implicit vr": lambda f: written(dataset(deep(f)), uid.ImplicitVRLittleEndian),
    "dicom deflated": lambda f: written(dataset(deep(f)), uid.DeflatedExplicitVRLittleEndian),
    "dicom big endian": _big_endian,
    "dicom no preamble": lambda f: dicom(deep(f))[132:],
    "dicom only DICM": lambda f: dicom(deep(f))[128:],
    "dicom no meta data": _bare,
    "dicom with a tiff preamble": lambda f: b"II*\0" + dicom(deep(f))[4:],
    "dicom rle": lambda f: compressed(dataset(deep(f), bits=12), uid.RLELossless),
    "dicom jpeg lossless": lambda f: jpeg_lossless(dataset(deep(f), bits=12)),
    "dicom jpeg lossless signed": lambda f: jpeg_lossless(dataset(_signed(f))),
    "dicom jpeg-ls": lambda f: jpeg_ls(dataset(deep(f), bits=12)),
    "dicom jpeg-ls rgb": lambda f: jpeg_ls(dataset(rgb(f), "RGB")),
    "dicom jpeg-ls signed": lambda f: jpeg_ls(dataset(_signed(f))),
    "dicom jpeg 2000": lambda f: compressed(dataset(deep(f), bits=12), uid.JPEG2000Lossless),
    "dicom jpeg 2000 signed": lambda f: compressed(
        dataset(_signed(f), bits=12), uid.JPEG2000Lossless
    ),
    "dicom jpeg 2000 in a jp2 box": lambda f: wrapped(
        dataset(deep(f)), picture(deep(f), "JPEG2000"), uid.JPEG2000Lossless
    ),
    "dicom jpeg 2000 of 16 bits said to be 12": lambda f: wrapped(
        dataset(deep(f), bits=12), picture(deep(f), "JPEG2000", no_jp2=True), uid.JPEG2000Lossless
    ),
}
LOSSY = {
    "jpeg": lambda f: picture(f, "JPEG", quality=95),
    "jpeg rgb": lambda f: picture(rgb(f), "JPEG", quality=95),
    "jpeg progressive": lambda f: picture(f, "JPEG", quality=95, progressive=True),
    "jpeg cmyk": lambda f: picture(Image.fromarray(rgb(f)).convert("CMYK"), "JPEG", quality=95),
    **{f"jpeg exif {n}": lambda f, n=n: _oriented(f, n, "JPEG") for n in range(2, 9)},
    "webp": lambda f: picture(f, "WEBP", quality=95, method=0),
    "dicom jpeg": lambda f: wrapped(
        dataset(f), picture(f, "JPEG", quality=95), uid.JPEGBaseline8Bit
    ),
    "dicom jpeg ybr": lambda f: wrapped(
        dataset(rgb(f), "RGB", PhotometricInterpretation="YBR_FULL_422"),
        picture(rgb(f), "JPEG", quality=95, subsampling=1),
        uid.JPEGBaseline8Bit,
    ),
    "dicom jpeg of ybr said to be rgb": lambda f: wrapped(
        dataset(rgb(f), "RGB"), picture(rgb(f), "JPEG", quality=95), uid.JPEGBaseline8Bit
    ),
    "dicom near-lossless jpeg-ls": lambda f: jpeg_ls(dataset(deep(f), bits=12), error=3),
    "dicom lossy jpeg 2000": lambda f: compressed(
        dataset(deep(f), bits=12), uid.JPEG2000, j2k_cr=[5]
    ),
}
