"""Results as text."""

from collections.abc import Iterator

from emitscope_tools.evaluation.figures import Figure, Result, confusion_table


def text(result: Result, detailed: bool) -> str:
    at = "" if result.snr_db is None else f" at {result.snr_db:+g} dB"
    lines = [f"{result.task}{at}, of {result.count}", *_figure_lines(result.figures)]
    if detailed and result.by_label:
        lines += [f"  {next(iter(result.figures))} by label", *(f"  {line}" for line in _figure_lines(result.by_label))]
    if detailed and result.confusion:
        lines += _confusion_lines(result)
    return "\n".join(lines)


def _figure_lines(figures: dict[str, Figure]) -> Iterator[str]:
    width = max(map(len, figures), default=0)
    for name, figure in figures.items():
        yield f"  {name:{width}}  {figure.text('  ')}"


def _confusion_lines(result: Result) -> Iterator[str]:
    truths, answers, counts = confusion_table(result.confusion)
    rows = [["truth \\ answer", *answers]]
    rows += [[truth, *(str(count or ".") for count in row)] for truth, row in zip(truths, counts, strict=True)]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "  ".join(["", name.ljust(first), *map(str.rjust, cells, widths)])
