"""Bar charts side by side, as SVG."""

from collections.abc import Mapping

LABELS, PANEL, BAR, ROW = 160, 290, 220, 28


def bar_charts(panels: Mapping[str, Mapping[str, float]]) -> str:
    """Every panel has the same labels."""
    labels = list(next(iter(panels.values())))
    parts = [f'<text x="12" y="{56 + ROW * row}">{label}</text>' for row, label in enumerate(labels)]
    for column, (title, values) in enumerate(panels.items()):
        left = LABELS + PANEL * column
        parts.append(f'<text x="{left}" y="26" font-weight="bold">{title}</text>')
        for row, label in enumerate(labels):
            width = max(1, round(BAR * values[label] / max(values.values())))
            colour = "#434fc9" if label.startswith("Factfold") else "#9ba3b7"
            parts.append(f'<rect x="{left}" y="{42 + ROW * row}" width="{width}" height="18" fill="{colour}"/>')
            parts.append(f'<text x="{left + width + 6}" y="{56 + ROW * row}">{values[label]:,.0f}</text>')
    size = f'width="{LABELS + PANEL * len(panels)}" height="{46 + ROW * len(labels)}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
