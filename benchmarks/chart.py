"""Draws the results of `applications` as bars.

`python -m benchmarks.chart` draws the README's picture, from the manual's table of them.
"""

import re
from html import escape

from .corpus import ROOT

PICTURE = ROOT / "docs" / "applications.svg"
WIDTH, LEFT, LONGEST, TOP, ROW, BAR = 760, 190, 440, 64, 46, 16
PLAIN, PREBUILT = "#8c959f", "#0969da"


def published():
    """Each package's name, with its seconds under pyopencl and with clang's code."""
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    section = page.partition("## Whole applications")[2].partition("\n## ")[0]
    rows = re.findall(r"(?m)^\| ([\w-]+).*? \| ([\d,]+) ms \| ([\d,]+) ms", section)
    return [
        (name, *(int(time.replace(",", "")) / 1000 for time in times))
        for name, *times in rows
        if name != "all"
    ]


def draw(rows, device):
    height, scale = TOP + ROW * len(rows), LONGEST / max(plain for _, plain, _ in rows)
    shapes = [
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="white"/>',
        _text(16, 26, f"A first run on {device}", 'font-weight="bold" font-size="16"'),
        *_bar(LEFT, 36, BAR, PLAIN, "plain pyopencl"),
        *_bar(LEFT + 150, 36, BAR, PREBUILT, "prebuilt"),
    ]
    for number, (name, plain, prebuilt) in enumerate(rows):
        top = TOP + ROW * number
        gain = f"{prebuilt:.2f} s, {plain / prebuilt:.1f}x sooner"
        shapes += [
            _text(LEFT - 10, top + BAR + 5, name, 'text-anchor="end"'),
            *_bar(LEFT, top, plain * scale, PLAIN, f"{plain:.2f} s"),
            *_bar(LEFT, top + BAR + 2, prebuilt * scale, PREBUILT, gain),
        ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#1f2328">'
    )
    return "\n".join([head, *shapes, "</svg>\n"])


def _bar(left, top, length, colour, label):
    return [
        f'<rect x="{left}" y="{top}" width="{length:.0f}" height="{BAR}" fill="{colour}"/>',
        _text(left + length + 6, top + BAR - 3, label),
    ]


def _text(left, baseline, text, style=""):
    attributes = f'x="{left:.0f}" y="{baseline}" {style}'.rstrip()
    return f"<text {attributes}>{escape(text)}</text>"


def of_the_manual():
    return draw(published(), "an NVIDIA H200")


if __name__ == "__main__":
    PICTURE.write_text(of_the_manual(), "utf-8")
