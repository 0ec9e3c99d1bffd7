"""Run batch jobs on a Dask cluster whose workers all mount the library at the same path."""

import threading
import time
import uuid
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from subtool.errors import SubtoolError, UsageError
from subtool.pipeline.events import (
    Event,
    EventCallback,
    Outcome,
    Progress,
    Queued,
    Waiting,
    to_file_error,
)
from subtool.pipeline.planner import JobPlan
from subtool.pipeline.runner import Runner
from subtool.pipeline.stages import run_jobs

CONNECT_TIMEOUT_SECONDS = 10  # guess
POLL_INTERVAL_SECONDS = 0.1  # guess
MIN_PROGRESS_INTERVAL_SECONDS = 1.0  # between a worker's progress messages; guess

# A worker process loads one model. The lock runs its jobs serially, whatever its thread count.
_worker_runner = Runner()
_worker_lock = threading.Lock()


class ClusterRunner:
    """Runs jobs on the workers of the Dask scheduler at `address`, in place of a local Runner."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError(
                "--scheduler requires Dask: run pip install '.[cluster]' in subtool's clone"
            ) from None
        self._address = address
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise SubtoolError(
                f"{address}: cannot connect to the Dask scheduler ({error}); check --scheduler"
            ) from error

    def close(self) -> None:
        self._client.close()

    def run_jobs(self, jobs: Sequence[JobPlan], report: EventCallback) -> list[Outcome]:
        """Run `jobs`, longest media first, and return their outcomes in completion order.

        A job is submitted only when a worker is idle, so that Dask cannot reorder the queue.
        """
        report(Queued({job.media: job.duration_ms for job in jobs}))
        topic = f"subtool-{uuid.uuid4().hex}"
        progress_messages = deque[Any]()
        self._client.subscribe_topic(topic, lambda event: progress_messages.append(event[1]))
        pending = deque(sorted(enumerate(jobs), key=lambda entry: -entry[1].duration_ms))
        futures: dict[int, Any] = {}  # of running jobs, by job index
        outcomes = []
        while pending or futures:
            for _ in range(min(self._count_workers(report) - len(futures), len(pending))):
                job_index, job = pending.popleft()
                futures[job_index] = self._submit_job(job, job_index, topic)
            time.sleep(POLL_INTERVAL_SECONDS)
            while progress_messages:
                job_index, *progress = progress_messages.popleft()
                if job_index in futures:
                    report(Progress(jobs[job_index].media, *progress))
            for job_index in [index for index, future in futures.items() if future.done()]:
                outcomes.append(_get_outcome(jobs[job_index], futures.pop(job_index)))
                report(outcomes[-1])
        self._client.unsubscribe_topic(topic)
        return outcomes

    def _submit_job(self, job: JobPlan, job_index: int, topic: str) -> Any:
        """Submit `job` to Dask and return its future. Its progress is published on `topic`.

        Paths are made absolute and the resume journal is shared, since the worker may be remote.
        """
        media, output_directory = job.media.absolute(), job.output_directory.absolute()
        remote_job = replace(
            job, media=media, output_directory=output_directory, has_shared_journal=True
        )
        if job.probed:
            remote_job = replace(remote_job, probed=job.probed.with_path(media))
        task = _WorkerTask(remote_job, job_index, topic)
        return self._client.submit(task, key=f"{topic}-{job_index}", priority=job.duration_ms)

    def _count_workers(self, report: EventCallback) -> int:
        """Return the number of connected workers, and report a Waiting event if it is 0."""
        try:
            worker_count = len(self._client.nthreads())
        except Exception as error:  # Dask raises several exception types for a lost connection
            raise SubtoolError(
                f"{self._address}: lost the connection to the Dask scheduler; "
                "rerun the command to resume"
            ) from error
        if not worker_count:
            report(Waiting("Waiting for a worker to connect"))
        return worker_count


def _get_outcome(job: JobPlan, future: Any) -> Outcome:
    from distributed import KilledWorker

    try:
        return replace(future.result(), media=job.media)
    except KilledWorker:
        error = SubtoolError(
            f"{job.media}: every worker that processed this file crashed; check the worker logs"
        )
    except Exception as exception:
        error = to_file_error(job.media, exception)
    return Outcome(job.media, error=error)


class _WorkerTask:
    """A callable that runs `job` on a worker and publishes its progress to `topic`.

    The job is an attribute because Dask decomposes dataclasses that are passed as arguments.
    """

    def __init__(self, job: JobPlan, job_index: int, topic: str) -> None:
        self.job, self.job_index, self.topic = job, job_index, topic
        self.last_publish_time = 0.0

    def __call__(self) -> Outcome:
        with _worker_lock:
            [outcome] = run_jobs(_worker_runner, [self.job], self._publish_progress)
        return outcome

    def _publish_progress(self, event: Event) -> None:
        from distributed import get_worker

        next_publish_time = self.last_publish_time + MIN_PROGRESS_INTERVAL_SECONDS
        if isinstance(event, Progress) and time.time() > next_publish_time:
            self.last_publish_time = time.time()
            message = (self.job_index, event.activity, event.share, event.overall)
            get_worker().log_event(self.topic, message)
