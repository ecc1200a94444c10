"""What the anatomy network says is wrong with a picture, before its findings are believed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.chest import Chest, bounds_of, enlarged, largest_piece
from uqcxr.imaging.preprocessing import Crop, Views
from uqcxr.models.runtime import Arrays, Networks, StoredNetwork
from uqcxr.models.spec import CHECKS, PARTS, Check

# In log-odds. On val these catch nine in ten films that lose 5% of the lungs' height or width, and
# all that lose 10%, while about 2% of ordinary films get a notice.
_LIMITS: dict[Check, float] = {
    "apices_cut": -4.0,
    "bases_cut": -4.0,
    "side_cut": -4.0,
    "covered": -2.0,
    "mirrored": -4.0,
    "photo": 3.0,
    "two_views": 0.0,
    "no_frontal": 0.0,
}
_UNSEEN: dict[Check, str] = {
    "apices_cut": "The lung apices are cut off.",
    "bases_cut": "The lung bases are cut off.",
    "side_cut": "The side of a lung is cut off.",
    "covered": "Part of the lungs is covered or blank.",
}
# A film that fills more of the picture than this is read with its surround.
_FILLS_THE_PICTURE = 0.85
_LEAST_FILM = 0.1
# A frame is about as wide above as below. A file that lost its end is blank at one of them.
_LOPSIDED_BORDER = 0.25


@dataclass(frozen=True, eq=False)
class FilmCheck:
    """The chest on a picture, and the picture's faults."""

    chest: Chest | None
    """None where the outlines are implausible."""
    log_odds: NDArray[np.float32]
    """(check,)."""
    film_area: Crop | None
    """Where the film is, if it has a surround."""
    seen: Crop = field(default_factory=Crop)
    """What is left of the picture once its flat borders are peeled off."""

    @classmethod
    def from_outputs(cls, outputs: Arrays, crop: Crop) -> "FilmCheck":
        maps, log_odds = outputs
        film = largest_piece(enlarged(maps[PARTS.index("film")]) > 0)
        surrounded = _LEAST_FILM < film.mean() < _FILLS_THE_PICTURE
        area = _inside(film, crop) if surrounded else None
        return cls(Chest.from_log_odds(maps[:3], crop), log_odds, area, crop)

    def then(self, closer: "FilmCheck") -> "FilmCheck":
        """Join this with a second look at the film alone, which no longer shows its surround."""
        own = np.isin(CHECKS, ["photo", "two_views"])
        return replace(
            self, chest=closer.chest, log_odds=np.where(own, self.log_odds, closer.log_odds)
        )

    def finds(self, check: Check) -> bool:
        return bool(self.log_odds[CHECKS.index(check)] > _LIMITS[check])

    @property
    def unseen(self) -> list[str]:
        """Sentences on why the lungs cannot all be judged on this picture."""
        if not self.shows_one_frontal:
            return ["No single frontal view of the whole chest was found."]
        return [sentence for check, sentence in _UNSEEN.items() if self.finds(check)]

    @property
    def shows_one_frontal(self) -> bool:
        return not (self.finds("no_frontal") or self.finds("two_views"))

    @property
    def is_mirrored(self) -> bool:
        return self.finds("mirrored")

    @property
    def notices(self) -> list[str]:
        notices = self.unseen
        if self.finds("photo"):
            notices.append(
                "This looks like a photograph of a film or a screen. Glare and blur can hide a "
                "finding, so use the original file."
            )
        elif self.film_area:
            notices.append("The film fills only part of the picture, so its surround was left out.")
        above, below = self.seen.top, 1 - self.seen.top - self.seen.height
        if abs(above - below) > _LOPSIDED_BORDER:
            end = "top" if above > below else "bottom"
            notices.append(f"The {end} {max(above, below):.0%} of the picture is blank.")
        if self.is_mirrored:
            notices.append(
                "The heart seems to lie on the right: mirrored or dextrocardia. No side is stated."
            )
        return notices


def chest_finder(anatomy: StoredNetwork | None) -> Callable[[Views], Chest | None]:
    """Return what finds the chest on a film, where no ensemble is at hand."""
    if anatomy is None:
        return lambda views: None
    network = Networks([anatomy])

    def find(views: Views) -> Chest | None:
        view = views.prepare(anatomy.spec.preprocessing)
        return FilmCheck.from_outputs(network.start(0, view.pixels).result(), view.crop).chest

    return find


def _inside(film: NDArray[np.bool_], crop: Crop) -> Crop:
    """Return the rectangle whose rows and columns are mostly film, even if that lies askew."""
    rows, columns = film.sum(1), film.sum(0)
    return bounds_of(np.outer(rows > 0.6 * rows.max(), columns > 0.6 * columns.max()), crop)
