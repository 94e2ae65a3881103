import errno
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sidlab
from sidlab._runtime.cache import Cache, compute_code_revision

ENTRY = {"values": np.arange(2000.0)}


def test_entry_is_readable_by_an_unpickled_cache(tmp_path):
    cache = Cache(tmp_path)
    cache.put("key", ENTRY)
    assert np.array_equal(pickle.loads(pickle.dumps(cache)).get("key")["values"], ENTRY["values"])
    assert cache.get("another key") is None


@pytest.fixture
def package_copy(tmp_path, monkeypatch):
    """A copy of the package's directory, from which the cache computes the code revision."""
    directory = tmp_path / "sidlab"
    shutil.copytree(Path(sidlab.__file__).parent, directory, ignore=shutil.ignore_patterns("__pycache__"))
    compute_code_revision()  # memoise the revision of the original, so that the copy must reproduce it
    monkeypatch.setattr(sidlab, "__file__", str(directory / "__init__.py"))
    yield directory
    compute_code_revision.cache_clear()


@pytest.mark.parametrize(
    ("module_path", "is_invalidated"),
    [
        ("audio.py", True),
        ("recognition/codebooks/kmeans.py", True),
        ("plots/__init__.py", False),
        ("ui/server/__init__.py", False),
    ],
)
def test_source_edit_invalidates_entries_unless_in_a_presentation_module(
    package_copy, tmp_path, module_path, is_invalidated
):
    cache = Cache(tmp_path / "cache")
    cache.put("key", ENTRY)
    path = package_copy / module_path
    path.write_bytes(path.read_bytes() + b"EDITED = True\n")
    compute_code_revision.cache_clear()
    assert (cache.get("key") is None) == is_invalidated


def test_corrupt_entry_is_a_miss_or_reads_correctly(tmp_path):
    cache, entry = Cache(tmp_path), {"a": np.arange(20.0), "b": np.ones(3)}
    cache.put("key", entry)
    (path,) = tmp_path.iterdir()
    contents = path.read_bytes()
    for offset in range(0, len(contents), 5):
        prefix = contents[:offset]
        for corrupt_contents in (prefix, prefix + bytes([contents[offset] ^ 0x11]) + contents[offset + 1 :]):
            path.write_bytes(corrupt_contents)
            result = cache.get("key")
            assert result is None or all(np.array_equal(result[name], entry[name]) for name in entry)


def test_eviction_deletes_only_least_recently_used_entries(tmp_path):
    (tmp_path / "thesis.npz").write_bytes(b"x" * 500_000)
    stale_file = tmp_path / "killed.sidlab-draft"
    stale_file.touch()
    os.utime(stale_file, (0, 0))
    cache = Cache(tmp_path, max_bytes=200_000)
    cache.put("recent", ENTRY)
    for index in range(40):
        cache.put(str(index), ENTRY)
        assert cache.get("recent")
        assert sum(path.stat().st_size for path in tmp_path.glob("*.sidlab-cache")) <= 200_000
    assert cache.get("39")
    assert cache.get("0") is None
    assert (tmp_path / "thesis.npz").exists()
    assert not stale_file.exists()


def test_failed_write_preserves_the_existing_entry(tmp_path, monkeypatch):
    cache = Cache(tmp_path)
    cache.put("key", ENTRY)

    def raise_disk_full(file, **_):
        file.write(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", raise_disk_full)
    cache.put("key", {"values": np.zeros(1)})
    assert cache.get_or_compute("new", lambda: ENTRY) is ENTRY
    assert len(cache.get("key")["values"]) == 2000
    assert len(list(tmp_path.iterdir())) == 1


def test_killed_writers_leave_only_complete_entries(tmp_path):
    script = (
        "import sys, itertools, numpy as np\n"
        "from sidlab._runtime.cache import Cache; c = Cache(sys.argv[1])\n"
        "for n in itertools.count():\n c.put('key', {'v': np.full(50_000, n)})\n if n == 5: print(flush=True)"
    )
    command = [sys.executable, "-c", script, str(tmp_path)]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    try:
        assert all(writer.stdout.readline() for writer in writers)
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    entries = list(tmp_path.glob("*.sidlab-cache"))
    assert entries
    assert all(np.ptp(np.load(path)["v"]) == 0 for path in entries)


def test_memory_cache_evicts_the_least_recently_used_value():
    cache = Cache(None, max_memory_bytes=250)
    for name in "abc":
        cache.put_in_memory(name, name.upper(), 100)
        cache.get_from_memory("a")
    assert [cache.get_from_memory(name) for name in "abc"] == ["A", None, "C"]
