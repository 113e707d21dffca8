"""The overhead of a turn on one agent, as an SVG of bars."""

from html import escape

from benchmarks.figures import Json
from benchmarks.peers import PINS
from benchmarks.tables import label

WIDTH, LABELS, BARS, ROW, TOP = 800, 230, 480, 24, 44
OURS, FLOOR, PEER = "#1a7f64", "#8c959f", "#bc6c25"


def chart(title: str, contenders: Json) -> str:
    medians = {name: row["median"] for name, row in contenders.items() if "median" in row}
    height, scale = TOP + ROW * len(medians) + 12, BARS / max(medians.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="16" y="26" font-size="15" font-weight="bold">{escape(title)}</text>',
    ]
    for place, name in enumerate(sorted(medians, key=medians.__getitem__)):
        y, length = TOP + ROW * place, medians[name] * scale
        colour = FLOOR if name == "floor" else PEER if name in PINS else OURS
        parts += [
            f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(label(name))}</text>',
            f'<rect x="{LABELS}" y="{y}" width="{length:.1f}" height="17" fill="{colour}"/>',
            f'<text x="{LABELS + length + 6:.1f}" y="{y + 13}">{medians[name]:,.0f} ms</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
