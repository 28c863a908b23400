"""`warm` with NVIDIA's driver, whose binary is PTX that it must still assemble."""

from tests.runtime.test_warming import LOAD, WARM, built


def test_the_driver_has_assembled_what_was_warmed(work, tmp_path, monkeypatch):
    def assembled():
        return sorted(file for file in (tmp_path / "cuda").rglob("*") if file.is_file())

    monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CUDA_CACHE_PATH", str(tmp_path / "cuda"))
    out = built(work)
    assert "1 built, 0 already cached, 0 with native code, 0 failed" in out.run(*WARM)
    after_warming = assembled()
    assert after_warming
    assert out.python(LOAD) == ["cache", 7]
    assert assembled() == after_warming
