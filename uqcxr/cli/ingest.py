"""`uqcxr ingest`. It names cases by number, since even a file's name may name a patient."""

import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from uqcxr.cli.console import BundleOption, complain, progress_bar, tell
from uqcxr.errors import StoreError

if TYPE_CHECKING:
    from uqcxr.review.ingest import Outcome
    from uqcxr.review.watching import Watcher

_RETRY_SECONDS = 10


def ingest(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Films, folders, ZIPs and CDs.", exists=True, readable=False),
    ],
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep following these folders, until Ctrl-C.")
    ] = False,
    bundle: BundleOption = None,
) -> None:
    """Add films to the worklist. The same command resumes a run that was stopped.

    The same pixels, patient and day are one case, whatever the file's name or UID. A file, ZIP or
    CD that arrived only in part is a case to read manually, which goes when the rest arrives.

    --watch reads a file once it has been still for 2 seconds, new files first. It leaves out the
    films of deleted cases; to bring one back, ingest it without --watch.
    """
    from uqcxr.imaging.sources import find_inputs
    from uqcxr.review.ingest import ingest as ingest_inputs
    from uqcxr.review.settings import site_analyzer
    from uqcxr.review.store import open_store
    from uqcxr.review.watching import Watcher

    if watch and not all(path.is_dir() for path in paths):
        raise typer.BadParameter("--watch follows folders, not files.")
    store, analyzer = open_store(), site_analyzer(bundle)
    watcher = Watcher(store, analyzer, paths) if watch else None
    try:
        if watcher:
            _follow(watcher)
        inputs = list(find_inputs(paths))
        tally = _report(ingest_inputs(store, analyzer, inputs), len(inputs))
    except KeyboardInterrupt:
        if watcher:
            watcher.close()
        tell("Stopped. What was added is kept, and the same command goes on from there.")
        raise typer.Exit(0 if watch else 130) from None
    if tally["left out"]:
        raise typer.Exit(1)


def _follow(watcher: "Watcher") -> NoReturn:
    tell("Watching. Ctrl-C stops.")
    warned: dict[Path, str] = {}
    while True:
        try:
            due, pause = watcher.look()
            for folder in watcher.warnings.keys() - warned:
                complain(watcher.warnings[folder])
            for folder in warned.keys() - watcher.warnings:
                tell(f"The watched folder {folder} is back.")
            warned = watcher.warnings.copy()
            if due:
                inputs = watcher.inputs(due)
                _report(watcher.take(due, inputs), len(inputs))
        except StoreError as error:
            complain(f"{error} Trying again in {_RETRY_SECONDS} s.")
            pause = _RETRY_SECONDS
        time.sleep(pause)


def _report(outcomes: Iterable["Outcome"], total: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    with progress_bar() as progress:
        for outcome in progress.track(outcomes, total, description="Ingesting"):
            tally[outcome.word] += 1
            admission = outcome.admission
            if admission is None and outcome.problem:
                progress.console.print(f"Left out: {outcome.problem}")
            elif admission and admission.is_new and admission.queue == "manual":
                progress.console.print(f"Case {admission.case_id}, not analysed: {outcome.problem}")
    if tally:
        counts = ", ".join(f"{count:,} {word}" for word, count in tally.most_common())
        tell(f"{total:,} {'file' if total == 1 else 'files'}: {counts}.")
    return tally
