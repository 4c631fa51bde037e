"""Runs the benchmark's sections, prints their tables, and saves their figures and charts."""

import argparse
import json
import os
import platform
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path

from bench import drain, encodings, reading
from bench.section import WORKLOADS, Report, Settings
from support.programs import BUILD, PG_CONFIG, changelog, forget_libpq_variables, run

SECTIONS: dict[str, Callable[[Settings], Report]] = {
    "drain": drain.measure,
    "encodings": encodings.measure,
    "reading": reading.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3, help="the best time counts (default: 3)")
    parser.add_argument("--output", type=Path, default=BUILD / "bench", help="for JSON and SVG")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    return arguments


def describe_setup() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return {
        "date": date.today().isoformat(),
        "processor": f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}",
        "server": run(PG_CONFIG, "--version").stdout.strip(),
        "changelog": changelog("--version").stdout.strip(),
    }


def main() -> None:
    arguments = parse_arguments()
    forget_libpq_variables()
    settings = Settings(arguments.workloads, arguments.repeats)
    setup = describe_setup()
    print(f"{setup['server']}, {setup['processor']}, best of {settings.repeats}", flush=True)
    arguments.output.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections:
        report = SECTIONS[name](settings)
        print(f"\n{report.text}\n")
        saved = {"setup": setup, "repeats": settings.repeats, "figures": report.figures}
        files = {f"{name}.json": json.dumps(saved, indent=2) + "\n"}
        files |= {f"{chart}.svg": svg for chart, svg in report.charts.items()}
        for file, content in files.items():
            (arguments.output / file).write_text(content)
            print(f"Saved {arguments.output / file}")


if __name__ == "__main__":
    main()
