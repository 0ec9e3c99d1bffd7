"""Plan a batch, execute the plan and report the results."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from subtool.batch.discovery import Library
from subtool.batch.planning import PlanItem, plan_library
from subtool.cli import batch_report, console
from subtool.cli.make_progress import ProgressDisplay
from subtool.pipeline.events import EventCallback, Outcome
from subtool.pipeline.planner import JobPlan
from subtool.pipeline.settings import JobOptions

JobExecutor = Callable[[list[JobPlan], EventCallback], list[Outcome]]


class BatchDisplay(ProgressDisplay):
    """Prints one line per finished file, followed by its warnings."""

    def print_outcome(self, outcome: Outcome) -> None:
        counter = f"[{self.finished_count}/{self.file_count}]"
        if outcome.error and outcome.status == "failed":
            console.print_error(outcome.error)
        else:
            description = batch_report.describe_outcome(outcome)
            console.print_info(f"{counter} {outcome.media}: {description}")
        for warning in outcome.warnings:
            console.print_warning(f"{outcome.media}: {warning}")


@dataclass(frozen=True)
class BatchRun:
    library: Library
    options: JobOptions
    as_json: bool

    def print_plan(self) -> int:
        """Print the plan without executing it. Return exit code 1 if a file would fail, else 0."""
        items = self._build_plan()
        (batch_report.print_plan_json if self.as_json else batch_report.print_plan)(items)
        return int(any(item.action == "fail" for item in items))

    def process_library(self, scheduler_address: str | None, watch: bool) -> int:
        """Plan and execute the batch. Return exit code 1 if a file failed, else 0.

        With `watch`, process new files until interrupted.
        """
        with ExitStack() as stack:
            run_jobs = _create_executor(scheduler_address, stack)
            if watch:
                return self._watch_library(run_jobs)
            return self._execute_plan(self._build_plan(), run_jobs)

    def _watch_library(self, run_jobs: JobExecutor) -> int:
        from subtool.batch.watching import LibraryWatcher

        watcher = LibraryWatcher(self.library.roots)
        for iteration, _ in enumerate(watcher.watch_changes()):
            if items := self._build_plan(watcher.is_ready):
                self._execute_plan(items, run_jobs)
            if items or not iteration:
                console.print_info("Watching for new files. Press Ctrl+C to stop.")
        return 0

    def _build_plan(self, is_ready: Callable[[Path], bool] = lambda media: True) -> list[PlanItem]:
        with BatchDisplay() as display:
            return plan_library(self.library, self.options, display.handle_event, is_ready)

    def _execute_plan(self, items: list[PlanItem], run_jobs: JobExecutor) -> int:
        batch_report.print_plan_summary(items)
        jobs = [item.job for item in items if item.job]
        with BatchDisplay() as display:
            outcomes = run_jobs(jobs, display.handle_event) if jobs else []
        rows = batch_report.build_result_rows(items, outcomes)
        if self.as_json:
            batch_report.print_results_json(rows)
        else:
            elapsed_seconds = time.monotonic() - display.start_time
            batch_report.print_results_table(rows, self.library, elapsed_seconds)
        return int(any(row.status == "failed" for row in rows))


def _create_executor(scheduler_address: str | None, stack: ExitStack) -> JobExecutor:
    """Return a function that runs jobs on Dask at `scheduler_address`, or locally if it is None."""
    if scheduler_address:
        from subtool.batch.cluster import ClusterRunner

        return stack.enter_context(closing(ClusterRunner(scheduler_address))).run_jobs

    @cache
    def create_local_executor() -> JobExecutor:  # only if there are jobs, because it imports numpy
        from subtool.pipeline.runner import Runner
        from subtool.pipeline.stages import run_jobs

        return partial(run_jobs, Runner())

    return lambda jobs, report: create_local_executor()(jobs, report)
