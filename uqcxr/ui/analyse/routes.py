"""The routes of the Analyse page. The other end is web/analyse/analyse-page.js."""

from collections.abc import Iterable
from dataclasses import replace

from starlette.responses import Response

from uqcxr import examples
from uqcxr.errors import FilmError
from uqcxr.imaging.film import Film
from uqcxr.imaging.inputs import Input
from uqcxr.results import Analysis, stated_age
from uqcxr.ui import payloads
from uqcxr.ui.analyse.file_list import MOST_FILES, FileList
from uqcxr.ui.analyse.listed_file import RELEASED, ListedFile
from uqcxr.ui.api import Answer, Request, route
from uqcxr.ui.uploads import Upload


class ListRequest(Request):
    token: str

    @property
    def file_list(self) -> FileList:
        return FileList.of(self.token)


class FileRequest(ListRequest):
    id: str

    @property
    def file(self) -> ListedFile:
        return self.file_list.find(self.id)


class FindingRequest(FileRequest):
    finding: str


class Removal(ListRequest):
    ids: list[str]


class ListUpload(ListRequest, Upload):
    pass


@route
def files(request: ListRequest) -> Answer:
    rows = [_row(file) for file in request.file_list.files]
    return {"files": rows, "toFetch": len(examples.missing_examples())}


@route
def upload(request: ListUpload) -> Answer:
    # Uploads outrun analysis, and files that wait are outside the limit on memory.
    request.file_list.catch_up()
    return request.take(lambda inputs: _add(request.file_list, inputs), into=request.token)


@route
def fetch_examples(request: ListRequest) -> Answer:
    """Fetch those that are missing, and add those at hand even if that fails."""
    file_list = request.file_list
    try:
        if examples.missing_examples():
            examples.fetch_examples()
    finally:
        here = {file.name for file in file_list.files}
        wanted = (each for each in examples.available_examples() if each.name not in here)
        added = _add(file_list, (replace(Input.from_path(it.path), name=it.name) for it in wanted))
    return added


@route
def remove(request: Removal) -> None:
    request.file_list.remove(request.ids)


@route
def force(request: FileRequest) -> None:
    request.file_list.force(request.file)


@route
def result(request: FileRequest) -> Answer | None:
    """Return None if it is not ready within a second."""
    file = request.file
    if not file.ready.wait(1) or (analysis := file.opened()) is None:
        return None
    no_film = RELEASED if file.thumbnail else "There is no picture to show."
    return {
        "version": file.version,
        "noFilm": None if analysis.film else no_film,
        "analysis": payloads.analysis_payload(analysis, request.file_list.analyzer.bundle),
    }


@route
def film(request: FileRequest) -> Response:
    return payloads.film_response(_opened(request.file)[1])


@route
def grad_cam_plus_plus(request: FindingRequest) -> Answer:
    analysis, shown = _opened(request.file)
    if (scored := analysis.findings.get(request.finding)) is None:
        raise FilmError("The model has no map of that finding.")
    maps = request.file_list.analyzer.grad_cam_plus_plus(shown, request.finding)
    return {"map": payloads.heat_picture(maps.consensus(request.finding), scored)}


@route
def send_to_worklist(request: FileRequest) -> None:
    from uqcxr.review import ingest
    from uqcxr.review.store import open_store

    file, analyzer = request.file, request.file_list.analyzer
    data, analysis = file.data, file.opened()
    if data is None or analysis is None:
        raise FilmError(RELEASED)
    if file.forced:  # The worklist must have the refusal, and no score that was forced.
        analysis = analyzer.analyze(data, name=file.name)
    file.case_id = ingest.send_to_worklist(open_store(), analysis, data, analyzer.bundle).case_id


def _opened(file: ListedFile) -> tuple[Analysis, Film]:
    if (analysis := file.opened()) is None or analysis.film is None:
        raise FilmError(RELEASED)
    return analysis, analysis.film


def _add(file_list: FileList, inputs: Iterable[Input]) -> Answer:
    added, overflows = file_list.add(inputs)
    full = (
        f"This page holds {MOST_FILES} files, so the rest were left out. Clear the list, or add "
        "them on the Worklist page, which has no limit."
    )
    return {"ids": [file.id for file in added], "full": full if overflows else None}


def _row(file: ListedFile) -> Answer:
    analysis, details = file.analysis, file.details
    tone, summary = _outcome(analysis)
    age = None if details.age_years is None else stated_age(details.age_years)
    taken = [details.study_date, details.study_time and f"{details.study_time:%H:%M}"]
    identity = [[details.patient_name, details.patient_id], [details.accession, _joined(*taken)]]
    return {
        "id": file.id,
        "version": file.version,
        "name": file.name,
        "example": file.is_example,
        "thumbnail": file.thumbnail,
        "state": analysis.status if analysis else "waiting",
        "tone": tone,
        "summary": summary,
        # Both are for the viewer's left and right corners.
        "identity": [[], []] if file.is_example else identity,
        "general": [_joined(age, details.sex), _joined(details.modality, details.view)],
        "view": details.view,
        "kept": file.data is not None,
        "case": file.case_id,
        "film": analysis and payloads.film_mark(analysis),
    }


def _outcome(analysis: Analysis | None) -> tuple[str, str]:
    """Return a row's colour and words."""
    if analysis is None:
        return "routine", "Waiting…"
    if answer := payloads.answer_payload(analysis):
        return answer["tone"], answer["title"]
    return "unscored", "Not analysed" if analysis.status == "refused" else "Unreadable"


def _joined(*parts: object) -> str:
    return " ".join(str(part) for part in parts if part)
