"""Draws the models' untuned times as SVG, in colours that stand out on white and on black."""

from collections.abc import Iterator
from html import escape

from bench.measurement import Results
from bench.suite import MODELS, PRECISIONS, RUNNERS, Column
from bench.targets import value

COLOURS = {"vulkan": "#2f7fe0", "webgpu": "#2aa9a0", "torch": "#d9822b", "ort": "#8b949e"}
INK = "#768390"

LABEL_WIDTH, PANEL_WIDTH, LONGEST_BAR = 230, 310, 250
HEADER_HEIGHT, BAR_PITCH, GROUP_GAP = 76, 14, 14
GROUP_HEIGHT = len(COLOURS) * BAR_PITCH + GROUP_GAP


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, runner: str) -> str:
    size = f'width="{width:.1f}" height="{BAR_PITCH - 3}"'
    return f'<rect x="{x:.0f}" y="{y:.0f}" {size} rx="2" fill="{COLOURS[runner]}"/>'


def header() -> Iterator[str]:
    bold = 'font-weight="bold"'
    yield text(
        0, 14, "Milliseconds from host input to host output; each model has its own scale", bold
    )
    for place, runner in enumerate(COLOURS):
        x = LABEL_WIDTH + 140 * place
        yield bar(x, 28, BAR_PITCH, runner) + text(x + 20, 38, RUNNERS[runner])
    for panel, precision in enumerate(PRECISIONS):
        yield text(LABEL_WIDTH + panel * PANEL_WIDTH, HEADER_HEIGHT - 10, precision, bold)


def times_of(results: Results, name: str) -> dict[Column, float]:
    columns = [Column(runner, precision) for runner in COLOURS for precision in PRECISIONS]
    return {column: time for column in columns if (time := value(results, name, column))}


def group(top: int, label: str, times: dict[Column, float]) -> Iterator[str]:
    yield text(0, top + GROUP_HEIGHT / 2 - 4, label)
    for (runner, precision, _), time in times.items():
        x = LABEL_WIDTH + PRECISIONS.index(precision) * PANEL_WIDTH
        y = top + list(COLOURS).index(runner) * BAR_PITCH
        width = LONGEST_BAR * time / max(times.values())
        yield bar(x, y, width, runner) + text(
            x + width + 5, y + 10, f"{time:.2f}", 'font-size="11"'
        )


def svg(results: Results) -> str:
    groups = {label: times for name, label in MODELS.items() if (times := times_of(results, name))}
    width = LABEL_WIDTH + len(PRECISIONS) * PANEL_WIDTH
    height = HEADER_HEIGHT + len(groups) * GROUP_HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" viewBox="0 0 {width} {height}"',
        f'  font-family="sans-serif" font-size="13" fill="{INK}">',
        *header(),
    ]
    for place, (label, times) in enumerate(groups.items()):
        lines += group(HEADER_HEIGHT + place * GROUP_HEIGHT, label, times)
    return "\n".join([*lines, "</svg>\n"])
