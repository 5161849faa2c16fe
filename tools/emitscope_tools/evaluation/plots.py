"""One sheet of plots, with a row for each task."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Sheet

from emitscope_tools.evaluation.figures import Figure, Result, confusion_table

ROW_INCHES = (13, 5)


def plot(results: Sequence[Result], path: Path) -> None:
    """On the left a task's figures with their intervals; on the right its confusion matrix, summed over the SNRs."""
    tasks = list(dict.fromkeys(result.task for result in results))
    with matplotlib.rc_context({"text.parse_math": False}):  # a label is the user's text
        sheet = Sheet((ROW_INCHES[0], ROW_INCHES[1] * len(tasks)), layout="constrained")
        for task, (left, right) in zip(tasks, sheet.subplots(len(tasks), 2, squeeze=False), strict=True):
            own = sorted((result for result in results if result.task == task), key=lambda result: result.snr_db or 0)
            if len(own) > 1:
                _against_snr(left, own)
            else:
                _bars(left, own[0].figures)
            at = f" at {own[0].snr_db:+g} dB" if len(own) == 1 and own[0].snr_db is not None else ""
            left.set_title(f"{task}{at}, with 95% intervals")
            if confusion := sum((result.confusion for result in own), Counter[tuple[str, str]]()):
                _confusion(right, confusion)
            elif own[0].reliability:
                _reliability(right, own[0])
            elif len(own) == 1 and own[0].by_label:
                _bars(right, own[0].by_label)
            else:
                right.set_axis_off()
        sheet.savefig(path, dpi=110)


def _against_snr(axes: Axes, results: Sequence[Result]) -> None:
    for name in dict.fromkeys(name for result in results for name in result.figures):
        points = [(result.snr_db, *result.figures[name]) for result in results if name in result.figures]
        snr_db, value, low, high = np.array(points).T
        (line,) = axes.plot(snr_db, value, marker="o", label=name)
        axes.fill_between(snr_db, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="SNR, dB", ylim=(-0.02, 1.02))
    axes.grid(alpha=0.3)
    axes.legend()


def _bars(axes: Axes, figures: dict[str, Figure]) -> None:
    value, low, high = np.reshape(list(figures.values()), (-1, 3)).T
    names = [f"{name}  {figure.value:.3f}" for name, figure in figures.items()]
    axes.barh(names, value, xerr=[value - low, high - value], capsize=3)
    axes.set_xlim(0, high.max(initial=1) * 1.02)
    axes.invert_yaxis()


def _confusion(axes: Axes, confusion: Counter[tuple[str, str]]) -> None:
    truths, answers, counts = confusion_table(confusion)
    proportions = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(proportions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if proportions[row, column] > 0.6 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size="small")
    axes.set_xticks(range(len(answers)), answers, rotation=45, ha="right")
    axes.set_yticks(range(len(truths)), truths)
    axes.set(xlabel="answer", ylabel="truth", title="confusion")


def _reliability(axes: Axes, result: Result) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for name, bins in result.reliability.items():
        axes.plot([each.confidence for each in bins], [each.right for each in bins], marker="o", label=name)
    axes.set(xlabel="confidence", ylabel="proportion right", title="reliability")
    axes.legend()
