"""Runs the benchmark's sections, prints their tables, and saves their figures and charts."""

import argparse
import json
import os
import platform
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from bench import (
    apply,
    debezium,
    drain,
    encodings,
    growth,
    identity,
    lake,
    live,
    pipeline,
    reading,
    repairs,
    serve,
    views,
    whole_rows,
)
from bench.section import Report, Settings
from bench.workload import WORKLOADS, Recordings
from support.programs import BUILD, PG_CONFIG, changelog, forget_libpq_variables, run

SECTIONS: dict[str, Callable[[Settings], Report]] = {
    "drain": drain.measure,
    "debezium": debezium.measure,
    "encodings": encodings.measure,
    "reading": reading.measure,
    "pipeline": pipeline.measure,
    "snapshot": pipeline.measure_snapshot,
    "live": live.measure,
    "watch": repairs.measure_watching,
    "reload": repairs.measure_reload,
    "growth": growth.measure,
    "identity": identity.measure,
    "whole-rows": whole_rows.measure,
    "apply": apply.measure,
    "serve": serve.measure,
    "views": views.measure,
    "lake": lake.measure,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH_FLAGS=", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=5, help="runs of each (default: 5)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of work")
    parser.add_argument("--output", type=Path, default=BUILD / "bench", help="for JSON and SVG")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not 0 < arguments.scale <= 100:
        parser.error("--scale must be above 0 and at most 100")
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


def run_section(name: str, settings: Settings, setup: dict[str, str], output: Path) -> None:
    started = time.monotonic()
    # Figures of an earlier run must not pass for those of a section that fails.
    for suffix in ("json", "md", "svg"):
        (output / f"{name}.{suffix}").unlink(missing_ok=True)
    report = SECTIONS[name](settings)
    print(f"\n## {name}\n\n{report.text}\n")
    saved = {"setup": setup, "repeats": settings.repeats, "scale": settings.scale}
    files = {
        f"{name}.json": json.dumps(saved | {"figures": report.figures}, indent=2) + "\n",
        f"{name}.md": report.text + "\n",
    }
    files |= {f"{chart}.svg": svg for chart, svg in report.charts.items()}
    for file, content in files.items():
        (output / file).write_text(content)
    print(f"Saved {', '.join(files)} in {output} ({time.monotonic() - started:.0f} s)", flush=True)


def main() -> None:
    arguments = parse_arguments()
    forget_libpq_variables()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that servers are removed.
    setup = describe_setup()
    method = f"{arguments.repeats} runs of each, scale {arguments.scale:g}"
    print(f"{setup['server']}, {setup['processor']}, {method}", flush=True)
    arguments.output.mkdir(parents=True, exist_ok=True)
    failed = []
    with ExitStack() as cleanup:
        recordings = Recordings(cleanup, arguments.scale)
        settings = Settings(arguments.workloads, arguments.repeats, arguments.scale, recordings)
        for name in arguments.sections:
            try:
                run_section(name, settings, setup, arguments.output)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if failed:
        sys.exit(f"error: these sections failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
