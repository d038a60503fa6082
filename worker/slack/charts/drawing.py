"""How a chart looks."""

import math
from datetime import UTC, datetime

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from worker.slack.charts.chart import Chart, Series
from worker.slack.charts.lettering import Lettering

_DAY = 86_400  # matplotlib counts time in days since 1970
_INCHES, _DOTS_PER_INCH = 8, 150
_TITLE_SIZE, _TEXT_SIZE = 13, 9
_LEGEND_ROW_INCHES = 0.19
_SMALLEST_WITH_PREFIX = 10_000  # "12 k" reads better than "12000", but "50 m" worse than "0.05"
_STYLE = {
    "text.parse_math": False,  # a label may have dollar signs
    "date.converter": "concise",
    "font.size": _TEXT_SIZE,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.12,
    "grid.color": "0.9",
}


def figure_of(chart: Chart) -> Figure:
    style.use(["default", _STYLE])  # whatever a matplotlibrc on this machine says
    texts = [chart.title, chart.note, chart.mark[1] if chart.mark else ""]
    lettering = Lettering("".join(texts + [each.label for each in chart.series]), _INCHES - 1)
    height = 4 + _LEGEND_ROW_INCHES * len(chart.series)
    figure = Figure(figsize=(_INCHES, height), dpi=_DOTS_PER_INCH, layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(lettering.lines(chart.title, _TITLE_SIZE, 2), size=_TITLE_SIZE, x=0.015, ha="left")
    axes.set_title(lettering.lines(chart.note, _TEXT_SIZE, 4), size=_TEXT_SIZE, color="0.35", loc="left")

    legend = [(_plot(axes, each), lettering.line(each.label, _TEXT_SIZE)) for each in chart.series]
    if chart.threshold is not None:
        line = axes.axhline(chart.threshold, color="black", linestyle="--", linewidth=1)
        legend.append((line, f"threshold: {chart.threshold:,.12g}"))
    if chart.mark and chart.span[0] <= chart.mark[0] <= chart.span[1]:
        line = axes.axvline(chart.mark[0] / _DAY, color="0.35", linestyle=":", linewidth=1.2)
        legend.append((line, lettering.line(chart.mark[1], _TEXT_SIZE)))
    if infinite := {value for each in chart.series for _, value in each.points if math.isinf(value)}:
        sample = Line2D([], [], color="0.35", linestyle="", marker="^" if math.inf in infinite else "v")
        legend.append((sample, "infinite"))
    if named := [(line, label) for line, label in legend if label]:
        figure.legend(*zip(*named, strict=True), loc="outside lower left", frameon=False)
    _scale(axes, chart)
    return figure


def _plot(axes: Axes, series: Series) -> Line2D:
    values = [value if math.isfinite(value) else math.nan for _, value in series.points]
    padded = [math.nan, *values, math.nan]
    # A line needs two points, so one that stands alone would not show.
    alone = [math.isnan(padded[at]) and math.isnan(padded[at + 2]) for at in range(len(values))]
    times = [time / _DAY for time, _ in series.points]
    (line,) = axes.plot(times, values, linewidth=1.5, marker="o", markersize=3.5, markevery=alone or None)
    for infinity, edge, marker in ((math.inf, 1, "^"), (-math.inf, 0, "v")):
        if found := [time / _DAY for time, value in series.points if value == infinity]:
            color, at_the_edge = line.get_color(), axes.get_xaxis_transform()
            axes.plot(
                found,
                [edge] * len(found),
                marker,
                color=color,
                markersize=4,
                transform=at_the_edge,
                clip_on=False,
            )
    return line


def _scale(axes: Axes, chart: Chart) -> None:
    start, end = chart.span
    margin = (end - start) / 100  # what has just happened matters most, and must not hide at the edge
    axes.set_xlim(start / _DAY, (end + margin) / _DAY)
    axes.xaxis_date(UTC)
    axes.xaxis.get_offset_text().set_visible(False)  # it has the date, but not the zone
    axes.set_xlabel(f"until {datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC", loc="right", color="0.35")
    low, high = axes.get_ylim()
    if (largest := max(-low, high)) >= _SMALLEST_WITH_PREFIX:
        needs_all_digits = high - low < largest / 1000
        axes.yaxis.set_major_formatter("{x:,.15g}" if needs_all_digits else EngFormatter())
