"""Prints a run's targets, and puts its tables and charts into a Markdown page."""

import argparse
from pathlib import Path

from . import charts, tables
from .results import Results

BEGIN = "<!-- scripts/bench writes from here -->\n"
END = "<!-- to here -->\n"


def main() -> None:
    parser = argparse.ArgumentParser(prog="report", description=__doc__)
    parser.add_argument("results", type=Path, help="what shmq-bench --json wrote")
    parser.add_argument("page", type=Path, help="made if missing; else its marked part is replaced")
    arguments = parser.parse_args()
    page: Path = arguments.page

    try:
        results = Results(arguments.results)
    except (OSError, ValueError, KeyError) as error:
        parser.exit(1, f"{arguments.results} is not the result of a run: {error}\n")
    before, _, rest = (page.read_text() if page.exists() else "").partition(BEGIN)
    after = rest.partition(END)[2]

    print("\n" + tables.targets(results))
    charts.draw(results, page.with_suffix(""))
    page.write_text(f"{before}{BEGIN}\n{tables.page(results, page.stem)}\n{END}{after}")


if __name__ == "__main__":
    main()
