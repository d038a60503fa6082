"""Reads a chart as JSON from its standard input, and writes the PNG."""

import json
import os
import sys

from worker.slack.charts.chart import NO_MATPLOTLIB, Chart, Series

_NICENESS = 5
"""Too low takes CPU from the worker in a storm of alerts; too high starves the chart on a busy machine."""


def main() -> None:
    os.nice(_NICENESS)
    try:
        from worker.slack.charts.drawing import figure_of
    except ImportError:
        sys.exit(NO_MATPLOTLIB)
    chart = Chart(*json.load(sys.stdin))
    chart = chart._replace(series=[Series(*each) for each in chart.series])
    figure_of(chart).savefig(sys.stdout.buffer, format="png")


if __name__ == "__main__":
    main()
