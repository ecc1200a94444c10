"""The Errors page's films: a list beside the viewer, or a gallery of thumbnails."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from uqcxr.datasets.tables.notices import counted
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import label_marks
from uqcxr.evidence.duplicates import copies
from uqcxr.evidence.filters import (
    ORDERS,
    OUTCOMES,
    Cells,
    described,
    film_token,
    passing,
    row_of,
    with_uncertainty,
)
from uqcxr.evidence.source import Source
from uqcxr.findings import display_name
from uqcxr.plots import markup
from uqcxr.plots.chart import View, spreadsheet, table_name
from uqcxr.results import percent
from uqcxr.ui import access
from uqcxr.ui.api import file_response
from uqcxr.ui.components import component
from uqcxr.ui.downloads import download_button, offer
from uqcxr.ui.evidence import address
from uqcxr.ui.evidence.film_folders import HOW_TO_GET_FILMS, films_at_hand, show_folder_setting
from uqcxr.ui.evidence.open_film import film_details, show_film
from uqcxr.ui.evidence.thumbnails import Origin, offer_pictures, picture_id
from uqcxr.ui.payloads import digest_mark
from uqcxr.ui.text import plain

_LIST_ROWS, _GALLERY_TILES = 500, 24


@dataclass(frozen=True)
class _Listing:
    """The films that pass the filters. The page of them on screen is that of the open film."""

    view: View
    cells: Cells
    place: int
    is_gallery: bool
    paths: dict[str, Path]
    named: bool

    @property
    def size(self) -> int:
        return _GALLERY_TILES if self.is_gallery else _LIST_ROWS

    @property
    def start(self) -> int:
        return self.place - self.place % self.size

    def token_at(self, place: int) -> str | None:
        rows = self.cells.rows
        return film_token(self.view.source, rows[place]) if 0 <= place < len(rows) else None

    def name_of(self, row: int) -> str:
        return str(self.view.source.films["film"].iat[row]) if self.named else f"Film {row + 1}"


def show_films(view: View, toolbar: DeltaGenerator, named: bool) -> None:
    """Unless `named`, a film goes by its place in the source."""
    source = view.source
    paths = films_at_hand(source)
    names = source.films["film"].tolist()
    at_hand = np.fromiter(map(paths.__contains__, names), bool) | (source.cases is not None)
    only = st.query_params.get("at_hand") == "1"
    is_gallery = st.query_params.get("layout") == "gallery"
    with toolbar:
        if not view.filters.like:
            address.choice("order", ORDERS, view.filters.order, label="Order", width=190)
        show_folder_setting()
        state = address.bound(
            "at_hand", only, lambda on: {"at_hand": 1 if on else None, "film": None}
        )
        st.toggle(f"Only films at hand ({at_hand.sum():,})", **state)
    try:
        cells = passing(source, view.filters, at_hand if only else None)
    except MissingEvidenceError as error:
        st.info(plain(error))
        return
    if not len(cells.rows):
        st.info("No film passes these filters." + f" {HOW_TO_GET_FILMS}" * (only and not paths))
        return
    place = 0 if is_gallery else int(at_hand[cells.rows].argmax())
    if token := st.query_params.get("film"):
        if not (is_open := cells.rows == row_of(source, token)).any():
            st.info("This link's film is not among these. It may be of another source, or deleted.")
            st.button("Show the list", on_click=address.put, kwargs={"film": None})
            return
        place = int(is_open.argmax())
    listing = _Listing(view, cells, place, is_gallery, paths, named)
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        with st.container(gap="xxsmall", width="stretch" if is_gallery else 320):
            _show_list(listing)
            _show_pages(listing, HOW_TO_GET_FILMS if is_gallery and not at_hand.any() else "")
        if not is_gallery:
            row, finding = int(cells.rows[place]), source.findings[cells.findings[place]]
            with st.container(gap="xxsmall"):
                show_film(source, row, listing.name_of(row), finding, paths)


def _show_list(listing: _Listing) -> None:
    source, start, size = listing.view.source, listing.start, listing.size
    origins: list[Origin] = []
    films = _items(listing, start, origins)
    if listing.is_gallery:
        _items(listing, start + size, origins)  # The browser fetches the next page's ahead.
    data = {
        "films": films,
        "seen": _film_marks(source, [film["row"] for film in films]),
        "account": access.account(),
        "isGallery": listing.is_gallery,
        "opened": listing.token_at(listing.place),
        "before": listing.token_at(start - 1),
        "after": listing.token_at(start + size),
        "pictures": offer_pictures(origins) if listing.is_gallery else [],
        "marking": _marking(listing) if source.cases is None else None,
    }
    component("evidence/film-list.js", "shared/page.css", "evidence/film-list.css")(
        key="film-list", data=data, on_go_change=partial(_go, listing.view)
    )


def _items(listing: _Listing, start: int, origins: list[Origin]) -> list[dict[str, Any]]:
    """Return a page's films for the browser, and add where their pictures are to `origins`."""
    source, filters, items = listing.view.source, listing.view.filters, []
    table, copied = (
        described(source, listing.cells.part(slice(start, start + listing.size))),
        copies(source),
    )

    def picture(origin: Origin | None) -> str | None:
        origins.extend([] if origin is None else [origin])
        return picture_id(origin)

    for row, film in zip(table.index.tolist(), table.to_dict("records"), strict=True):
        origin = listing.paths.get(film["film"]) if source.cases is None else int(source.cases[row])
        item = {
            "token": film_token(source, row),
            "row": row,
            "finding": film["finding"],
            "title": display_name(film["finding"]),
            "isPresent": film["label"] == "present",
            "outcome": film["outcome"],
            "words": OUTCOMES[film["outcome"]],
            "chance": percent(film["probability"]),
            "details": film_details(film["film"] if listing.named else listing.name_of(row), film),
            "picture": picture(origin),
        }
        if listing.is_gallery and (filters.copied or filters.like) and row in copied.index:
            name, split = copied.loc[[row]].iloc[0]
            item["copy"] = {
                "title": f"Its copy in {split}",
                "details": name if listing.named else "",
                "picture": picture(listing.paths.get(name)),
            }
        items.append(item)
    return items


def _film_marks(source: Source, rows: list[int]) -> list[str | None]:
    """A row gives the model's answer away, so no later read of a case that it lists is blind."""
    if source.cases is None:
        return []
    # Other sources never open the database.
    from uqcxr.review.listing import file_digests
    from uqcxr.review.store import open_store

    ids = source.cases[rows].tolist()
    digests = file_digests(open_store(), ids)
    return [digest_mark(digests.get(each)) for each in ids]


def _marking(listing: _Listing) -> dict[str, Any]:
    """A site's verdicts have none: they are amended on the Reading page."""
    source, name = listing.view.source, table_name(View(listing.view.source), "labels reviewed")
    table = offer("labels", lambda: file_response(name, label_marks.reviewed_labels(source)))
    return {
        "labels": label_marks.labels_id(source),
        "account": access.account(),
        "longestTags": label_marks.LONGEST_TAGS,
        "table": table if listing.named else None,
    }


def _go(view: View) -> None:
    """Follow the browser to a film, to the other layout, or to the films that are like one."""
    asked = st.session_state["film-list"]["go"]
    chosen = {name: asked[name] for name in ("film", "layout", "like", "finding") if name in asked}
    address.put(**dict.fromkeys(view.filters.parameters() if "like" in asked else ()) | chosen)


def _show_pages(listing: _Listing, more: str) -> None:
    source, count, start = listing.view.source, len(listing.cells.rows), listing.start
    words = f"{count:,} of {counted(len(source.films), 'film')}"
    if is_paged := count > listing.size:
        words = f"{start + 1:,} to {min(start + listing.size, count):,} of {count:,} films"
    with st.container(
        horizontal=True, vertical_alignment="center", wrap=False, key="foot-films", gap="xsmall"
    ):
        st.html(markup.footnote(f"{words}.", more))
        for label, step in {"Previous": -1, "Next": 1}.items() if is_paged else ():
            film = listing.token_at(start + step * listing.size)
            st.button(
                label,
                type="tertiary",
                disabled=not film,
                on_click=address.put,
                kwargs={"film": film},
            )
        download_button(
            "Table",
            partial(_table, listing),
            table_name(listing.view, "films"),
            key="table-films",
            type="tertiary",
        )


def _table(listing: _Listing) -> bytes:
    films = with_uncertainty(listing.view.source, listing.cells)
    return spreadsheet(
        films if listing.named else films.assign(film=films.index.map(listing.name_of))
    )
