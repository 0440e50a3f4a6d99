"""A run as SVG charts."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]
from matplotlib.ticker import LogLocator  # type: ignore[import]

from .results import Results, show
from .tables import SECTIONS

STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "shmq",
}
OURS, LIMIT, PEER = "#0b62c4", "#333333", "#a9b0b8"
LINE_COLOURS = {
    "shmq-memory-loan": "#56b4e9",
    "boost": "#e69f00",
    "sqlite": "#e69f00",
    "redis": "#d55e00",
    "seqpacket": "#009e73",
    "beanstalkd": "#009e73",
    "zeromq": "#cc79a7",
}
MEANINGS = {"per_s": "messages a second", "p50_s": "median", "p99_s": "p99", "cores": "CPU"}


def colour(contender: str) -> str:
    if contender.startswith("shmq"):
        return OURS
    return LIMIT if contender.startswith(("disk", "ping-pong")) else PEER


def label_axis(axes: Any, metric: str) -> None:
    axes.yaxis.set_major_formatter(lambda value, _: show(metric, value))
    axes.minorticks_off()


def bars(figure: Any, results: Results, prefix: str) -> None:
    """A panel for each case: the median round, and a whisker from the least to the most."""
    cases = results.cases(prefix)
    rows = math.ceil(len(cases) / 2)
    figure.set_size_inches(9, 2 * rows)
    for place, case in enumerate(cases, 1):
        axes = figure.add_subplot(rows, 2, place)
        metric = "p50_s" if "/trip" in case or case.endswith("/send") else "per_s"
        for who in results.contenders(case):
            middle = results.median(case, who, metric)
            values = results.rounds(case, who, metric).values()
            whisker = [[middle - min(values)], [max(values) - middle]]
            drawn = axes.barh(who, middle, xerr=whisker, color=colour(who), ecolor="#777777")
            axes.bar_label(drawn, [show(metric, middle)], padding=3)
        better = "more" if metric == "per_s" else "less"
        axes.set(title=case, xlabel=f"{MEANINGS[metric]}; {better} is better", xticks=[])
        axes.margins(x=0.25)
        axes.invert_yaxis()


def lines(axes: Any, results: Results, prefix: str, metric: str, unit: str) -> None:
    """Follows the cases whose names are `prefix` and a number."""
    cases = results.cases(prefix)
    steps = [int(case.removeprefix(prefix)) for case in cases]
    for who in dict.fromkeys(who for case in cases for who in results.contenders(case)):
        values = [results.median(case, who, metric) for case in cases]
        axes.loglog(steps, values, "o-", label=who, color=LINE_COLOURS.get(who, colour(who)))
    axes.set(title=f"{prefix.rstrip('-')}: {MEANINGS[metric]}", xlabel=unit)
    axes.set_xticks(steps, [f"{step:,}" for step in steps])
    label_axis(axes, metric)
    if cases:
        low, high = axes.get_ylim()
        if high < 100 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.legend(frameon=False, fontsize=8)


def rates(figure: Any, results: Results, prefix: str) -> None:
    figure.set_size_inches(9, 6)
    for row, kind in zip(figure.subplots(2, 3), ("memory-", "durable-")):
        for axes, metric in zip(row, ("p50_s", "p99_s", "cores")):
            lines(axes, results, prefix + kind, metric, "messages a second")


def sizes(figure: Any, results: Results, prefix: str) -> None:
    figure.set_size_inches(9, 3.2)
    left, right = figure.subplots(1, 2)
    lines(left, results, prefix + "memory-", "per_s", "bytes")
    lines(right, results, prefix + "durable-", "p50_s", "bytes")


def timeline(figure: Any, results: Results, case: str) -> None:
    figure.set_size_inches(9, 3)
    titles = {"per_s": "messages acked", "max_s": "slowest batch sent"}
    for axes, (metric, title) in zip(figure.subplots(1, 2), titles.items()):
        values: list[float] = []
        while results.rounds(case, "shmq", name := f"second.{len(values) + 1}.{metric}"):
            values.append(results.median(case, "shmq", name))
        axes.plot(range(1, len(values) + 1), values, ".-", color=OURS)
        axes.set(title=title, xlabel="second", ylim=(0, 1.1 * max(values)))
        label_axis(axes, metric)


PAINTERS: dict[str, Callable[[Any, Results, str], None]] = {
    "memory": bars,
    "durable": bars,
    "rates": rates,
    "sizes": sizes,
    "sustained": timeline,
}


def draw(results: Results, directory: Path) -> None:
    matplotlib.rcParams.update(STYLE)
    directory.mkdir(parents=True, exist_ok=True)
    for _, prefix, chart in SECTIONS:
        if chart and results.cases(prefix):
            figure = Figure(layout="constrained")
            PAINTERS[chart](figure, results, prefix)
            figure.savefig(directory / f"{chart}.svg", metadata={"Date": None, "Creator": None})
