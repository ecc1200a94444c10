"""`uqcxr predict`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.cli.console import BundleOption, progress_bar, show, tell
from uqcxr.findings import display_name

if TYPE_CHECKING:
    from uqcxr.results import Analysis


def predict(
    paths: Annotated[list[Path], typer.Argument(help="Films, folders and ZIPs.", readable=False)],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object a line.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Score what would be refused.")] = False,
    bundle: BundleOption = None,
) -> None:
    """Analyse films. Exits with 1 if any input was refused or unreadable."""
    from uqcxr.bundle import Bundle
    from uqcxr.imaging.decoding import warm_up
    from uqcxr.imaging.sources import find_inputs
    from uqcxr.inference.analyzer import Analyzer
    from uqcxr.results import NOT_A_DEVICE
    from uqcxr.review.settings import site_settings

    warm_up()
    analyzer = Analyzer(site_settings().applied_to(Bundle(bundle)))
    analyses = analyzer.analyze_all(find_inputs(paths), force=force)
    inputs = analysed = 0
    with progress_bar() as progress:
        # A bar would be drawn over results that go to the same terminal.
        task = progress.add_task("Analysing", total=None, visible=not sys.stdout.isatty())
        for analysis in analyses:
            show(json.dumps(analysis.to_dict()) if as_json else _in_words(analysis))
            inputs, analysed = inputs + 1, analysed + (analysis.status == "ok")
            progress.advance(task)
    tell(f"Analysed {analysed} of {inputs}. {NOT_A_DEVICE}")
    if analysed < inputs:
        raise typer.Exit(1)


def _in_words(analysis: "Analysis") -> str:
    from uqcxr.presentation import answer
    from uqcxr.presentation.wording import ranked_findings
    from uqcxr.results import CALL_WORDS, percent

    lines = [analysis.file]
    if analysis.status == "ok":
        named = ", ".join(answer.named_findings(analysis).values())
        lines.append(f"  {answer.tier_in_words(analysis)}: {named or 'no finding is suspected'}")
    else:
        lines.append(
            f"  {'refused' if analysis.status == 'refused' else 'unreadable'}: {analysis.reason}"
        )
    lines += [f"  note: {notice}" for notice in analysis.notices]
    lines += [f"  flag: {reason}" for reason in answer.other_reasons(analysis)]
    learned = dict(ranked_findings(analysis))
    for name, result in learned.items():
        spread = f"  members {percent(result.low)} to {percent(result.high)}"
        outlined = result.regions if result.call == "positive" else None
        places = dict.fromkeys(filter(None, (answer.place(name, it) for it in outlined or ())))
        lines.append(
            f"  {display_name(name):<18} {CALL_WORDS[result.call]:<13}"
            f"{percent(result.probability):>6}{spread if len(result.members) > 1 else ''}"
            + (f"  ({', '.join(places)})" if places else "")
        )
    if lacking := [display_name(name) for name in analysis.findings if name not in learned]:
        lines.append(f"  never learned: {', '.join(lacking)}")
    if analysis.ctr is not None:
        lines.append(f"  cardiothoracic ratio {analysis.ctr:.2f}")
    if age := analysis.age:
        lines.append(f"  age {age.mean:.0f} (95% interval {age.low:.0f} to {age.high:.0f})")
    # A file's name must not be able to pass for further lines.
    return "\n".join(line.replace("\n", r"\n") for line in lines) + "\n"
