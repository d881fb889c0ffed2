"""Draw .bench/performance.png from the medians that benchmarks.run passes."""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

COLOURS = {"ours": "#0969da", "floor": "#d0d7de"}
NAMES = {"ours": "cat-airflow", "floor": "clients only", "except_all": "DuckDB EXCEPT ALL"}


def main(results: dict[str, dict[str, dict[str, float]]]) -> None:
    measured = {
        name: {who: each for who, each in row.items() if isinstance(each, dict)} for name, row in results.items()
    }
    compared = {name: row for name, row in measured.items() if len(row) > 1}
    figure = Figure(figsize=(9, 9.5), layout="constrained")
    rows: Any = figure.subplots(len(compared), 2, sharex="col", height_ratios=list(map(len, compared.values())))
    for (name, row), panels in zip(compared.items(), rows, strict=True):
        for panel, measure, unit in zip(panels, ("seconds", "megabytes"), ("{:.1f} s", "{:,.0f} MB"), strict=True):
            values = [figures[measure] for figures in row.values()]
            bars = panel.barh(
                [NAMES.get(who, who) for who in row], values, color=[COLOURS.get(who, "#8c959f") for who in row]
            )
            labels = [unit.format(value) if value else "" for value in values]
            panel.bar_label(bars, labels, padding=3)
            panel.invert_yaxis()
            panel.margins(x=0.2)
            panel.spines[:].set_visible(False)
            panel.tick_params(length=0, labelbottom=False, labelleft=measure == "seconds")
        panels[0].set_title(name, loc="left", fontsize=10, fontweight="bold")
    rows[0][1].set_title("Peak memory above the imports", loc="left", fontsize=10)
    Path(".bench").mkdir(exist_ok=True)
    figure.savefig(".bench/performance.png", dpi=100)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
