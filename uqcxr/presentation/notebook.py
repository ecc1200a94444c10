"""An analysis as HTML with its picture inside, as Jupyter shows it."""

import base64
import io
from html import escape

import numpy as np
from PIL import Image, ImageDraw

from uqcxr.findings import display_name
from uqcxr.presentation import heat_colours
from uqcxr.presentation.answer import TIER_WORDS
from uqcxr.presentation.wording import ranked_findings, sentence_case
from uqcxr.results import CALL_WORDS, NOT_A_DEVICE, Analysis, FindingResult, percent

_SIDE = 420
_Ranked = list[tuple[str, FindingResult]]


def as_html(analysis: Analysis) -> str:
    ranked = ranked_findings(analysis)
    answer = [TIER_WORDS[analysis.tier] if analysis.tier else analysis.status]
    if analysis.abnormal is not None:
        answer.append(f"abnormal {percent(analysis.abnormal)}")
    if analysis.ctr is not None:
        answer.append(f"cardiothoracic ratio {analysis.ctr:.2f}")
    lines = [", ".join(answer), analysis.reason, *analysis.flags, *analysis.notices]
    words = "<br>".join(escape(sentence_case(line)) for line in lines if line)
    # These classes keep Jupyter from setting the dollar signs in a name as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="display:flex;flex-wrap:wrap;gap:1.5em">'
        f"{_figure(analysis, ranked)}<div><b>{escape(analysis.file)}</b><p>{words}</p>"
        f"{_table(ranked)}<small>{NOT_A_DEVICE}</small></div></div>"
    )


def _figure(analysis: Analysis, ranked: _Ranked) -> str:
    """The film, under the map and outlines of its first finding unless that is unlikely."""
    if analysis.film is None:
        return ""
    picture = Image.fromarray(np.rint(255 * analysis.film.pixels.clip(0, 1)).astype(np.uint8))
    picture.thumbnail((_SIDE, _SIDE))
    caption = "The film"
    if analysis.heatmaps and ranked and ranked[0][1].call != "negative":
        name, result = ranked[0]
        picture = heat_colours.over(picture, analysis.heatmaps.consensus(name), result)
        for region in result.regions or ():
            corners = np.multiply(region.outline, picture.size).ravel().tolist()
            ImageDraw.Draw(picture).polygon(corners, outline="white")
        caption = escape(f"Where the model sees {display_name(name, in_sentence=True)}")
    picture.save(saved := io.BytesIO(), "JPEG", quality=88)
    address = f"data:image/jpeg;base64,{base64.b64encode(saved.getvalue()).decode()}"
    return (
        f'<figure style="margin:0"><img src="{address}" alt="{caption}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _table(ranked: _Ranked) -> str:
    rows = "".join(
        f"<tr><th>{escape(display_name(name))}</th><td>{CALL_WORDS[result.call]}</td>"
        f"<td>{escape(percent(result.probability))}</td>"
        f"<td>{escape(f'{percent(result.low)} to {percent(result.high)}')}</td></tr>"
        for name, result in ranked
    )
    headings = "<tr><th>Finding</th><th>Call</th><th>Probability</th><th>Members</th></tr>"
    return f"<table>{headings}{rows}</table>" if rows else ""
