"""python -m benchmarks.chart: draws docs/first-result.svg from the manual's own table."""

import re

from .corpus import ROOT

ROW = re.compile(r"\| (\w+) \| (\w+) \| first result \| ([\d,.]+) ms \| ([\d,.]+) ms")
SERIES = (("source", "#9aa0a6"), ("prebuilt", "#1a73e8"))

rows = ROW.findall((ROOT / "docs/benchmarks.md").read_text("utf-8"))
longest = max(float(row[2].replace(",", "")) for row in rows)
shapes = [
    '<text x="12" y="24" font-weight="bold">Time to first result, caches empty</text>'
]
for number, (device, program, *times) in enumerate(rows):
    top = 42 + 50 * number
    shapes.append(f'<text x="12" y="{top + 23}">{program} on {device}</text>')
    for line, ((name, colour), time) in enumerate(zip(SERIES, times, strict=True)):
        width, y = round(380 * float(time.replace(",", "")) / longest), top + 19 * line
        shapes.append(
            f'<rect x="140" y="{y}" width="{width}" height="17" fill="{colour}"/>'
        )
        shapes.append(f'<text x="{146 + width}" y="{y + 13}">{time} ms, {name}</text>')
(ROOT / "docs/first-result.svg").write_text(
    f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{44 + 50 * len(rows)}" '
    'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
    + "\n".join(shapes)
    + "\n</svg>\n"
)
