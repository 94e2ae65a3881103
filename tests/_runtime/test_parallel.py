import threading
import time

import pytest

from sidlab._runtime.parallel import map_in_threads, split_progress


def test_nested_map_inherits_n_jobs(monkeypatch):
    monkeypatch.setattr("sidlab._runtime.parallel.count_cores", lambda: 4)

    def count_threads(_):
        return len(set(map_in_threads(lambda _: time.sleep(0.02) or threading.get_ident(), range(8))))

    assert count_threads(None) > 1
    assert list(map_in_threads(count_threads, range(2), n_jobs=1)) == [1, 1]


def test_split_progress_weights_steps_by_cost():
    fractions = []
    for report_step in split_progress(lambda completed, total: fractions.append(completed / total), [1, 3]):
        report_step(5, 10)
    assert fractions == pytest.approx([0.125, 0.625])
