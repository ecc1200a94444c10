"""From stored values to shades of grey: modality LUT, then VOI, then one inversion (PS3.3 C.11).

pydicom's functions are not used here. They clip to the window, which the viewer must reach past;
they index a table in its output's type, which wraps for 8-bit tables; and they raise on an empty
table.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from pydicom import Dataset

from uqcxr.imaging.dicom_details import numbers_of, text_of
from uqcxr.imaging.raster import Curve, Values, spanning

# A window or table is set aside if it flattens more than this share of the film's middle,
_MOST_FLATTENED = 0.1
# or if the film takes up less than this share of the way from its black to its white.
_LEAST_CONTRAST = 0.25


def display_curve(dataset: Dataset, sample: Values, tell: Callable[[str], None]) -> Curve:
    """Return the file's first presentation that shows this film, or else the film's own range."""
    modality = _modality_curve(dataset, sample)
    values = np.where(_is_padding(dataset, sample), np.nan, modality(sample.astype(np.float64)))
    if np.isnan(values).all():
        values = modality(sample.astype(np.float64))
    stated = list(_voi_curves(dataset, values))
    voi = next((curve for curve in stated if _shows(curve, values)), None) or spanning(values)
    if stated and voi is not stated[0]:
        used = "a later one" if voi in stated else "the film's own range"
        tell(f"The header's window would hide much of the film, so {used} was used.")
    # A DX file says both, and means one inversion (C.8.11.3.1.2).
    inverse = (
        text_of(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or text_of(dataset, "PresentationLUTShape") == "INVERSE"
    )
    return lambda stored: 1 - voi(modality(stored)) if inverse else voi(modality(stored))


def _modality_curve(dataset: Dataset, sample: Values) -> Curve:
    """C.11.1: a table, or else a slope and an intercept."""
    for first, table in _tables(dataset, "ModalityLUTSequence", sample):
        return _looking_up(first, table)
    slope, *_ = [*numbers_of(dataset, "RescaleSlope"), 1]
    intercept, *_ = [*numbers_of(dataset, "RescaleIntercept"), 0]
    return lambda stored: stored * (slope or 1.0) + intercept


def _voi_curves(dataset: Dataset, values: Values) -> Iterator[Curve]:
    """C.11.2: each table and each window is one alternative view."""
    for first, table in _tables(dataset, "VOILUTSequence", values):
        yield _looking_up(first, (table - table.min()) / np.ptp(table))
    function = text_of(dataset, "VOILUTFunction")
    centres, widths = numbers_of(dataset, "WindowCenter"), numbers_of(dataset, "WindowWidth")
    for centre, width in zip(centres, widths, strict=False):
        if function not in ("SIGMOID", "LINEAR_EXACT"):
            centre, width = centre - 0.5, width - 1  # C.11.2.1.2.1
        if width > 0:
            yield _window(centre, width, sigmoid=function == "SIGMOID")


def _window(centre: float, width: float, *, sigmoid: bool) -> Curve:
    if sigmoid:
        # C.11.2.1.3.1, in a form that cannot overflow.
        return lambda values: 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    return lambda values: 0.5 + (values - centre) / width


def _looking_up(first: int, table: Values) -> Curve:
    return lambda values: np.interp(values, first + np.arange(len(table)), table)


def _shows(curve: Curve, values: Values) -> bool:
    rows, columns = (slice(side // 5, -side // 5) for side in values.shape)
    middle = values[rows, columns][np.isfinite(values[rows, columns])]
    if not middle.size:
        return False
    shades = np.clip(curve(middle), 0, 1)
    # What was already flat in the file, such as a black mask, is not the window's doing.
    flattened = sum(
        len(lost) - np.unique(lost, return_counts=True)[1].max(initial=0)
        for lost in (middle[shades < 0.002], middle[shades > 0.998])
    )
    contrast = np.ptp(np.clip(curve(np.nanpercentile(values, [0.5, 25, 50, 75, 99.5])), 0, 1))
    return bool(flattened <= _MOST_FLATTENED * middle.size and contrast >= _LEAST_CONTRAST)


def _tables(dataset: Dataset, keyword: str, inputs: Values) -> list[tuple[int, Values]]:
    """Return each table's first input value and its entries, but for empty and broken ones."""
    tables = []
    order = "<" if dataset.original_encoding[1] else ">"
    with suppress(Exception):
        for item in dataset.get(keyword) or ():
            if not (item.get("LUTDescriptor") and item.get("LUTData")):
                continue
            count, first, _ = item.LUTDescriptor
            count = count % 2**16 or 2**16
            entries = item.LUTData
            if isinstance(entries, bytes):
                # 8-bit entries may be packed, or take a word each (C.11.2.1.1).
                entries = np.frombuffer(entries, "u1" if len(entries) < 2 * count else f"{order}u2")
            table = np.asarray(entries, np.float64)[:count] % 2**16
            # With implicit VR, a negative first value is read as unsigned.
            if first >= 2**15 and np.nanmin(inputs) < 0:
                first -= 2**16
            if len(table) == count and np.ptp(table):
                tables.append((first, table))
    return tables


def _is_padding(dataset: Dataset, stored: Values) -> Values:
    """C.7.5.1.1.2: values that fill the frame out, and are no part of the image."""
    ends = numbers_of(dataset, "PixelPaddingValue") + numbers_of(dataset, "PixelPaddingRangeLimit")
    return np.asarray((stored >= min(ends, default=np.inf)) & (stored <= max(ends, default=0)))
