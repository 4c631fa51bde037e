"""Horizontal bar charts as SVG."""

from dataclasses import dataclass
from html import escape

MARGIN = 16
LABEL_WIDTH = 245
PANEL_WIDTH = 320
LONGEST_BAR = 230
LINE = 19


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    caption: str
    highlighted: bool


@dataclass(frozen=True)
class Panel:
    """Bars on one linear scale, from zero to the largest."""

    title: str
    bars: list[Bar]


def bar_chart(title: str, rows: list[list[Panel]]) -> str:
    """The panels of a row stand side by side, and share the labels of the first."""
    shapes = [_text(MARGIN, MARGIN + LINE, title, 'font-size="15" font-weight="bold"')]
    top = MARGIN + 3 * LINE
    for panels in rows:
        for line, bar in enumerate(panels[0].bars, start=1):
            shapes.append(_text(LABEL_WIDTH - 8, top + line * LINE, bar.label, 'text-anchor="end"'))
        for column, panel in enumerate(panels):
            shapes += _panel(panel, LABEL_WIDTH + column * PANEL_WIDTH, top)
        top += (len(panels[0].bars) + 2) * LINE
    width = LABEL_WIDTH + PANEL_WIDTH * max(map(len, rows))
    height = top - LINE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" role="img">',
            f"<title>{escape(title)}</title>",
            # Without a background of its own, the text would vanish on a dark page.
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _panel(panel: Panel, left: int, top: int) -> list[str]:
    shapes = [_text(left, top, panel.title, 'font-weight="bold"')]
    largest = max(bar.value for bar in panel.bars) or 1
    for line, bar in enumerate(panel.bars, start=1):
        baseline = top + line * LINE
        length = max(1, round(LONGEST_BAR * bar.value / largest)) if bar.value else 0
        colour = "#1f6fb2" if bar.highlighted else "#b4bcc4"
        shapes.append(
            f'<rect x="{left}" y="{baseline - 11}" width="{length}" height="14" fill="{colour}"/>'
        )
        shapes.append(_text(left + length + 6, baseline, bar.caption))
    return shapes


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
