"""`changelog-lake verify`: the rows that a history implies against those of the source."""

import argparse
import time
from contextlib import closing

from pg_changelog import Error, format_lsn, log_state
from pg_changelog.lake import config, temporary
from pg_changelog.lake.errors import LakeError, Unreplayable, printable, report
from pg_changelog.lake.history import History, all_histories, find_tables, is_current, open_history
from pg_changelog.lake.names import Name
from pg_changelog.lake.partitions import Parts
from pg_changelog.lake.places import Places
from pg_changelog.lake.progress import Progress, Source
from pg_changelog.lake.query import compare, source

_POLL_SECONDS = 0.25


def run(arguments: argparse.Namespace) -> int:
    settings = config.load(arguments.config)
    progress = Progress(Places(settings).storage, settings.subscriber)
    settings = settings.knowing(progress.partitions, progress.spares)
    named = {h.name: h for typed in arguments.tables for h in _named(typed, settings, progress)}
    histories = list(named.values()) or _all(settings, progress)

    def left_out(name: Name, own: config.Output | None) -> Parts:
        return progress.partitions.left_out(name, own.wants) if own else frozenset()

    first = Source(histories[0].stored["system"], histories[0].stored["database"])
    ours, shift = progress.server or (first, 0)
    with closing(temporary.Folder()) as folder:
        with source.connect(arguments.dbname, folder.path) as snapshot:
            if snapshot.source != ours:
                raise LakeError(
                    f"the lake holds changes of {ours}, but this is {snapshot.source}",
                    "give the source with -d",
                )
            snapshot.begin()
            copies = [
                snapshot.copy(
                    history.name,
                    history.shapes[-1],
                    left_out(history.name, settings.history(history.name)),
                    folder.path / f"{n}.csv",
                )
                for n, history in enumerate(histories)
            ]
        deadline = time.monotonic() + arguments.wait
        results = [
            _verify(settings, history, copy, snapshot.lsn + shift, deadline)
            for history, copy in zip(histories, copies, strict=True)
        ]
    results += [
        _verify_dimension(settings, h.name, left_out(h.name, settings.auto_cdc.of(h.name)))
        for h in histories
    ]
    return 0 if all(results) else 1


def _stands_for_its_name(history: History, progress: Progress) -> bool:
    """After a rename, the name may go to a partition, or to a table that is not captured."""
    naming = progress.of_table(history.shapes[-1].table_id, (history.end + 1, 0))
    return is_current(history, progress) and (not naming or naming.name == history.name)


def _named(typed: str, settings: config.Config, progress: Progress) -> list[History]:
    """A name also finds the tables that once had a partition of that name."""
    names = find_tables(typed, settings, progress, one=False)
    found = [open_history(settings, str(name)) for name in names]
    return [each for each in found if _stands_for_its_name(each, progress)] or found


def _all(settings: config.Config, progress: Progress) -> list[History]:
    found = all_histories(settings, progress)
    written = {history.name for history in found}
    if not written:
        raise LakeError(
            f"there is no history in {settings.storage}",
            f"run changelog-lake sync {settings.path} --once",
        )
    current = {history.name for history in found if _stands_for_its_name(history, progress)}
    return [open_history(settings, str(name)) for name in sorted(current or written)]


def _verify(
    settings: config.Config, history: History, copy: source.Copy, lsn: int, deadline: float
) -> bool:
    """Waits for sync only if the rows differ, so a quiet table needs no running sync."""
    table_id = history.shapes[-1].table_id
    try:
        verdict = compare.with_source(history, table_id, copy, min(lsn, history.end))
        if verdict.findings and history.end < lsn:
            if time.monotonic() < deadline and _is_captured(settings):
                report("note", f"waiting for sync to bring {history.name} to {format_lsn(lsn)}")
            while history.end < lsn and time.monotonic() < deadline and _is_captured(settings):
                time.sleep(_POLL_SECONDS)
                history = open_history(settings, str(history.name))
            verdict = compare.with_source(history, table_id, copy, min(lsn, history.end))
    except Unreplayable as error:
        report("error", error.message, error.hint)
        return False
    is_equal = _print_verdict(str(history.name), verdict, f"at {format_lsn(lsn)}")
    if copy.left_out:
        _print(f"  not compared, since the history lacks them: {', '.join(copy.left_out)}")
    if not is_equal and history.end < lsn:
        report(
            "warning",
            f"the history of {history.name} ends at {format_lsn(history.end)}, "
            "so the differences may be changes that are still on their way",
            "verify while changelog capture and changelog-lake sync are running",
        )
    return is_equal


def _verify_dimension(settings: config.Config, name: Name, left_out: Parts) -> bool:
    if not (own := settings.auto_cdc.of(name)):
        return True
    target = own.target(name)
    # The dimension is opened first, so that the history is at least as far.
    dimension = Places(settings).of(own, name).open()
    history = open_history(settings, str(name))
    if dimension and not dimension.lsn and dimension.files():
        report("warning", f"{target} does not say how far it has come", "run sync if it differs")
        dimension.lsn = history.lsn
    if not dimension or dimension.lsn < history.start:
        report("error", f"{target} is missing or far behind", "run sync, and heed its warnings")
        return False
    try:
        verdict = compare.with_dimension(history, dimension, left_out)
    except Unreplayable as error:
        report("error", error.message, error.hint)
        return False
    behind = ", which has later changes" if dimension.lsn < history.lsn else ""
    return _print_verdict(
        str(target), verdict, f"at {format_lsn(dimension.lsn)} of the history{behind}"
    )


def _is_captured(settings: config.Config) -> bool:
    try:
        return log_state(settings.log).has_writer
    except Error:  # The log may be on another machine, where capture may be running.
        return True


def _print_verdict(subject: str, verdict: compare.Verdict, when: str) -> bool:
    equal = f"{compare.counted(verdict.expected_rows)}, equal"
    _print(f"{subject}: {'differs' if verdict.findings else equal} {when}")
    for finding in verdict.findings:
        _print(f"  {finding}")
    return not verdict.findings


def _print(line: str) -> None:
    print(printable(line), flush=True)
