"""Whatever the numbers and the labels are, a chart shows them, and nothing runs over its edge."""

import asyncio
import io
import math

import matplotlib
import pytest
from PIL import Image

from worker.core.errors import Failure, Misuse
from worker.slack.charts import painter
from worker.slack.charts.chart import MAX_POINTS, MAX_SERIES, read_chart
from worker.slack.charts.drawing import figure_of

START = 1_800_000_000


def series(*values, label="a"):
    return {"label": label, "points": [[START + 30 * at, value] for at, value in enumerate(values)]}


def chart(*lines, **options):
    return read_chart({"title": "Title", "series": list(lines), **options})


def drawn(*lines, **options):
    """Any warning, such as one of a missing glyph or a collapsed layout, fails the test."""
    with matplotlib.rc_context():
        figure = figure_of(chart(*lines, **options))
        figure.savefig(io.BytesIO(), format="png")
        box = figure.get_tightbbox()
    assert (
        box.x0 >= 0 and box.y0 >= 0 and box.x1 <= figure.get_figwidth() and box.y1 <= figure.get_figheight()
    )
    return figure


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_missing_points_and_nan_break_the_line_and_a_lone_point_shows():
    line = series("1", "2", "0", "0", "3", "NaN", 4, 5)
    del line["points"][2:4]
    (plotted,) = drawn(line, step=30).axes[0].lines
    assert str([float(value) for value in plotted.get_ydata()]) == "[1.0, 2.0, nan, 3.0, nan, 4.0, 5.0]"
    assert [at for at, is_marked in enumerate(plotted.get_markevery()) if is_marked] == [3]


def test_infinite_values_are_marked_and_leave_the_scale_to_the_others_and_the_threshold():
    figure = drawn(series(1, "+Inf", 1e308, "-Inf", 2), {"points": []}, threshold=10)
    low, high = figure.axes[0].get_ylim()
    assert 0 < low < 1 and 10 < high < 11
    assert legend_of(figure) == ["a", "threshold: 10", "infinite"]


def test_labels_stay_text_and_fit():
    labels = [
        r"$\frac{$ 5$",
        "_hidden",
        "База\n\u202eданных",
        "\U00013000",
        *(f"{'W' * 900}{n}" for n in range(6)),
    ]
    shown = legend_of(
        drawn(*(series(1, 2, label=label) for label in labels), title="$W$ " * 200, note="_" * 999)
    )
    assert shown[:3] == [r"$\frac{$ 5$", "_hidden", "База данных"]
    assert shown[3] in ("\U00013000", r"\U00013000")  # the second if no font here has hieroglyphs
    assert len(set(shown)) == MAX_SERIES


@pytest.mark.parametrize(
    ("lines", "error", "words"),
    [
        ([], Failure, "no number"),
        ([series("NaN", None)], Failure, "no number"),
        ([series(1)] * (MAX_SERIES + 1), Failure, "at most 10 series"),
        ([series(*[1] * (MAX_POINTS + 1))], Failure, "at most 2,000 points"),
        ([series("many")], Misuse, "a value must be a number"),
        ([{"points": [1, 2]}], Misuse, "a point must be"),
        ([{"points": [[START * 1000, 1]]}], Misuse, "Unix seconds"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_cause(lines, error, words):
    with pytest.raises(error, match=words):
        chart(*lines)


async def test_charts_beyond_the_queue_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(painter, "MAX_WAITING", 1)
    one, lone_point = painter.Painter(), chart(series(math.pi))
    png, refusal = await asyncio.gather(one.png(lone_point), one.png(lone_point), return_exceptions=True)
    assert (Image.open(io.BytesIO(png)).format, refusal.code) == ("PNG", "busy")


async def test_drawing_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(painter, "DRAWING_SECONDS", 0.01)
    with pytest.raises(Failure, match="not drawn within"):
        await painter.Painter().png(chart(series(1)))


async def test_without_the_extra_the_error_names_it(monkeypatch, tmp_path):
    (tmp_path / "matplotlib.py").write_text("raise ModuleNotFoundError")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(Failure, match=r"moonbus\[charts\]"):
        await painter.Painter().png(chart(series(1)))
