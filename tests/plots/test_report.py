import csv
import io
from dataclasses import replace

import pandas as pd

from tests.evidence.made_up import small_source
from uqcxr.plots.chart import spreadsheet
from uqcxr.plots.report import write_report


def test_the_report_names_no_film_and_keeps_names_as_text(tmp_path):
    source = small_source([1, 0] * 20, [[0.8, 0.3] * 20, [0.6, 0.1] * 20])
    names = {"title": "<img src=x>", "member_names": ("</script><b>", "b"), "notes": ("film-3",)}
    write_report(replace(source, **names), tmp_path / "report.html")
    _, _, body = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<h1>")
    assert body.startswith("&lt;img src=x&gt;")
    assert "</script><b>" not in body
    assert "film-3" not in body
    assert "raw outputs" in body


def test_a_table_holds_no_formula():
    saved = spreadsheet(pd.DataFrame({"name": ["=1+1"], "value": [-0.5]})).decode("utf-8-sig")
    _, (name, value) = csv.reader(io.StringIO(saved))
    assert not name.startswith("=")
    assert value == "-0.5"
