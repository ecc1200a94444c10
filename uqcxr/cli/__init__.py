"""The `uqcxr` command. Each command imports what it needs when it runs, so help is instant."""

import typer

from uqcxr.cli import (
    aggregate,
    calibrate,
    demo,
    evaluate,
    examples,
    export,
    import_,
    ingest,
    predict,
    select,
    serve,
    train,
    upkeep,
)
from uqcxr.cli.console import complain
from uqcxr.errors import UqcxrError

app = typer.Typer(
    help="A second reader for chest X-rays. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(demo.demo)
app.command()(predict.predict)
app.command()(ingest.ingest)
app.add_typer(export.app, name="export")
app.command()(upkeep.status)
app.command()(upkeep.reroute)
app.command()(upkeep.purge)
app.command()(upkeep.backup)
app.command()(train.train)
app.command()(select.select)
app.command()(calibrate.calibrate)
app.command()(evaluate.evaluate)
app.command()(aggregate.aggregate)
app.command()(aggregate.card)
app.command("import")(import_.import_)
app.command()(examples.examples)


def main() -> None:
    try:
        app()
    except UqcxrError as error:
        complain(str(error))
        raise SystemExit(2) from None
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        raise SystemExit(1) from None
