"""The loader's cache stays within its limit."""

import os
from pathlib import Path

from setuptools_clkernels.runtime.cache import Cache, cache_root


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    cache = Cache(tmp_path, 3000)
    for age, key in enumerate("ab"):
        cache.put(key, bytes(1000))
        os.utime(cache.folder / key, (age, age))
    cache.get("a")
    cache.put("c", bytes(1000))
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]


def test_the_cache_stays_in_its_limit_and_seldom_looks_at_its_entries(
    tmp_path, monkeypatch
):
    cache = Cache(tmp_path, 4 << 20)
    looks = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: looks.append(1) or scandir(folder))
    for number in range(2000):
        cache.put(str(number), bytes(4000))
    assert 0 < len(looks) < 20
    assert 3 << 20 < sum(file.stat().st_size for file in cache.folder.iterdir()) <= 4 << 20


def test_a_tilde_in_the_caches_variable_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", "~/kernels")
    assert cache_root() == Path.home() / "kernels"
