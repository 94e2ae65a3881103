"""Run an experiment's tasks on an existing Dask cluster. docs/cluster.md lists the workers' requirements."""

import logging
import os
import pickle
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice, starmap
from pathlib import Path
from threading import Event
from typing import Any

lazy import cloudpickle
lazy import dask
lazy import distributed

from sidlab._runtime.cache import Cache, compute_code_revision
from sidlab._runtime.parallel import use_one_blas_thread
from sidlab.errors import ClusterError, OperationCancelled
from sidlab.experiments.engine.corpus_reader import ReadSpeakerTask
from sidlab.experiments.engine.tasks import REMOTE_MAPPER, SharedGallery, Task, TrialTask

TIMEOUT_S = 5
_POLL_INTERVAL_S = 0.01
_MAX_PENDING_TASKS = 2000  # bounds the memory of unread results


@contextmanager
def on_cluster(address: str, timeout_s: float = TIMEOUT_S) -> Iterator[int]:
    """Run the experiments within the `with` block on a Dask cluster.

    Parameters
    ----------
    address : str
        The scheduler's address, such as "tcp://HOST:8786".
    timeout_s : float
        The connection timeout.

    Yields
    ------
    int
        The current number of workers. If it is 0, a run waits for the first worker.

    Raises
    ------
    ClusterError
        If Dask is not installed, `address` is invalid, or the connection times out.
    """
    try:
        client = distributed.Client(address, timeout=timeout_s, set_as_default=False)
    except ImportError:
        raise ClusterError("a cluster needs Dask; install it with: pip install 'sidlab[dask]'") from None
    except OSError:
        raise ClusterError(f"no Dask scheduler answers at {address}; check that one is running") from None
    except ValueError, TypeError:
        raise ClusterError(f"{address!r} is not a scheduler's address; write it as tcp://HOST:PORT") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its errors are raised here too
    token = REMOTE_MAPPER.set(partial(_map_tasks, client))
    try:
        # Galleries are large.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            yield len(client.nthreads())
    finally:
        REMOTE_MAPPER.reset(token)
        client.close()


def _map_tasks(client: Any, cache: Cache, cancel: Event | None, tasks: Sequence[Task]) -> Generator[Any]:
    """Submit `tasks` to `client`, at most `_MAX_PENDING_TASKS` at once, and yield the results in order."""
    # Tasks are sent as bytes, which Dask neither hashes nor traverses.
    submit = partial(client.submit, pure=False)
    context, galleries = (compute_code_revision(), pickle.dumps(cache)), {}

    def submit_task(index: int, task: Task) -> Any:
        if not isinstance(task, TrialTask):
            return submit(_run_task, *context, cloudpickle.dumps(task), priority=-index)
        if task.group not in galleries:
            # Dask can recompute a task's result if its worker dies, unlike scattered data.
            galleries[task.group] = submit(_train_gallery, cloudpickle.dumps(task.group))
        return submit(_run_task, *context, pickle.dumps(task.clip), galleries[task.group], priority=-index)

    submissions = starmap(submit_task, enumerate(tasks))
    futures: deque[Any] = deque()
    try:
        futures.extend(islice(submissions, _MAX_PENDING_TASKS))
        while futures:
            if cancel and cancel.is_set():
                raise OperationCancelled
            if futures[0].done():
                yield futures.popleft().result()
                futures.extend(islice(submissions, 1))
            else:
                time.sleep(_POLL_INTERVAL_S)
    except distributed.KilledWorker:
        raise ClusterError("one task killed several workers; raise their memory limit and rerun") from None
    except ImportError as error:
        raise ClusterError(f"the cluster lacks the module {error.name}; install it on every node") from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise ClusterError("the Dask scheduler stopped answering; start it, and run this again") from None
    finally:
        for future in (*futures, *galleries.values()):
            future.release()


def _run_task(revision: str, cache_data: bytes, task_data: bytes, group: SharedGallery | None = None) -> Any:
    """Run a pickled task on a worker or, with `group`, a trial of the pickled clip.

    Raises `ClusterError` if the worker's source differs from `revision` or it cannot read the corpus.
    """
    if revision != compute_code_revision():
        raise ClusterError("a worker has another version of sidlab; install this one there and restart it")
    use_one_blas_thread()
    task = TrialTask(group, pickle.loads(task_data)) if group else pickle.loads(task_data)
    for utterance in task.utterances if isinstance(task, ReadSpeakerTask) else ():
        if isinstance(path := utterance.source, Path) and not os.access(path.parent, os.R_OK):
            raise ClusterError(f"a worker cannot see {path.parent}; mount the corpus there on every worker")
    return task(_load_cache(cache_data))


def _train_gallery(gallery_data: bytes) -> SharedGallery:
    return SharedGallery(pickle.loads(gallery_data).gallery.train())


@lru_cache(maxsize=1)
def _load_cache(cache_data: bytes) -> Cache:
    """Unpickle one `Cache` per worker, so that its tasks share decoded speech."""
    return pickle.loads(cache_data)
