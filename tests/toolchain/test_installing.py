"""Pinned tools are fetched once, checked, and unpacked only inside the cache."""

import hashlib
import io
import os
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from setuptools_clkernels.toolchain import downloads, mirrors
from setuptools_clkernels.toolchain.installing import UnavailableError, folder_of
from setuptools_clkernels.toolchain.pins import Package, Tool, pinned_tool
from tests.support import needs_posix

PATH = "pool/main/t/tool/tool_1.0+dfsg-1_amd64.deb"


def debian_package(files, links=None):
    """A .deb: an ar archive whose last member is a tar of the files."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz") as archive:
        for name, target in (links or {}).items():
            entry = tarfile.TarInfo(name)
            entry.type = tarfile.SYMTYPE
            entry.linkname = target
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    package = b"!<arch>\n"
    for name, content in {
        "debian-binary": b"2.0\n",
        "data.tar.xz": data.getvalue(),
    }.items():
        header = f"{name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(content):<10}`\n"
        package += header.encode() + content + b"\n" * (len(content) % 2)
    return package


def tool_of(content, files=r"usr/lib/.*"):
    hashes = hashlib.sha256(content).hexdigest(), hashlib.sha1(content).hexdigest()
    return Tool("tool", files, [Package(PATH, len(content), *hashes)])


GOOD = debian_package({"./usr/lib/deep/a.bc": b"code", "./usr/share/doc/readme": b"text"})
TOOL = tool_of(GOOD)
IN_THE_MIRROR = f"/debian/{PATH}"
IN_THE_ARCHIVE = f"/file/{TOOL.packages[0].sha1}"


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Stands in for both a mirror and the snapshot archive.

    `answers` has for each path what the next requests get. A number is the length after
    which the connection breaks.
    """
    state = SimpleNamespace(answers={}, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(unquote(self.path))
            answers = state.answers.get(unquote(self.path))
            if not answers:
                self.send_error(404)
                return
            answer = answers.pop(0)
            is_cut = isinstance(answer, int)
            self.send_response(200)
            self.send_header("Content-Length", len(GOOD if is_cut else answer))
            self.end_headers()
            self.wfile.write(GOOD[:answer] if is_cut else answer)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        state.host = f"127.0.0.1:{running.server_port}"
        monkeypatch.setenv(mirrors.MIRROR_VARIABLE, f"http://{state.host}/debian/")
        monkeypatch.setattr(mirrors, "SNAPSHOT_ARCHIVE", f"http://{state.host}/file")
        monkeypatch.setattr(downloads.time, "sleep", lambda seconds: None)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CLKERNELS_CACHE_DIR", str(tmp_path / "cache"))
        yield state
        running.shutdown()


def content_of(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_tool_is_fetched_once_by_builds_that_run_at_the_same_time(server, capsys):
    server.answers[IN_THE_MIRROR] = [GOOD] * 8
    with ThreadPoolExecutor(8) as pool:
        (folder,) = set(pool.map(folder_of, [TOOL] * 8))
    assert content_of(folder) == {"a.bc": b"code"}
    assert server.requests == [IN_THE_MIRROR]
    assert (
        f"tool_1.0+dfsg-1_amd64.deb (0.0 MB) from {server.host}" in capsys.readouterr().err
    )
    assert not list(folder.parent.rglob("*.deb"))


def test_the_snapshot_archive_comes_last_and_is_tried_again(server):
    server.answers[IN_THE_ARCHIVE] = [100, b"a proxy's error page", GOOD]
    assert content_of(folder_of(TOOL)) == {"a.bc": b"code"}
    assert server.requests == [IN_THE_MIRROR, *[IN_THE_ARCHIVE] * 3]


def test_a_file_with_a_wrong_hash_is_never_unpacked(server, tmp_path):
    server.answers[IN_THE_MIRROR] = [debian_package({"./usr/lib/a.bc": b"other"})]
    with pytest.raises(UnavailableError, match=r"has another hash.*HTTP status 404"):
        folder_of(TOOL)
    left = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert [file for file in left if file.suffix != ".lock"] == []


def test_an_interrupted_build_does_no_harm(server, monkeypatch):
    def interrupt(package, pattern, folder):
        (folder / "a.bc").write_bytes(b"co")
        raise KeyboardInterrupt

    server.answers[IN_THE_MIRROR] = [GOOD]
    with monkeypatch.context() as patch:
        patch.setattr("setuptools_clkernels.toolchain.unpacking.unpack", interrupt)
        with pytest.raises(KeyboardInterrupt):
            folder_of(TOOL)
    assert content_of(folder_of(TOOL)) == {"a.bc": b"code"}
    assert server.requests == [IN_THE_MIRROR]


@pytest.mark.parametrize("path", [PATH, PATH.rpartition("/")[2]])
def test_a_folder_serves_in_place_of_a_mirror(server, work, monkeypatch, path):
    work.write({path: GOOD})
    monkeypatch.setenv(mirrors.MIRROR_VARIABLE, str(work.root))
    assert content_of(folder_of(TOOL)) == {"a.bc": b"code"}
    assert server.requests == []


def test_no_message_shows_a_mirrors_login(server, monkeypatch, capsys):
    monkeypatch.setenv(mirrors.MIRROR_VARIABLE, f"http://me:hunter2@{server.host}/debian")
    with pytest.raises(UnavailableError) as raised:
        folder_of(TOOL)
    assert server.host in str(raised.value)
    assert "hunter2" not in str(raised.value) + capsys.readouterr().err


@needs_posix
def test_nothing_is_written_outside_the_tools_folder(server, tmp_path):
    files = {"../../../up.so": b"up", f"{tmp_path}/absolute.so": b"absolute"}
    content = debian_package(files, {"link.so": f"{tmp_path}/up.so"})
    server.answers[IN_THE_MIRROR] = [content]
    folder = folder_of(tool_of(content, files=".*"))
    assert content_of(folder) == {
        "up.so": b"up",
        "absolute.so": b"absolute",
        "link.so": b"up",
    }
    assert [entry.name for entry in tmp_path.iterdir()] == ["cache"]


def test_a_cache_that_cannot_be_written_is_named(monkeypatch):
    monkeypatch.setenv("CLKERNELS_CACHE_DIR", f"{__file__}/cache")
    with pytest.raises(UnavailableError, match="cannot be unpacked into the cache"):
        folder_of(TOOL)


@needs_posix
@pytest.mark.parametrize("is_listed_in_a_file", [False, True])
def test_the_default_is_the_debian_mirror_that_apt_knows(
    server, work, monkeypatch, is_listed_in_a_file
):
    address = f"http://{server.host}/debian/"
    if is_listed_in_a_file:
        work.write({"mirrors.list": f"# a comment\n{address}\tpriority:1\n"})
        address = f"mirror+file:{work / 'mirrors.list'}"
    others = (
        f"main http://{server.host}/debian-security/\nstable http://{server.host}/x/debian/"
    )
    work.write({"bin/apt-get": f"#!/bin/sh\necho '{others}\nmain {address}'\n"})
    (work / "bin/apt-get").chmod(0o755)
    monkeypatch.setenv("PATH", f"{work / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv(mirrors.MIRROR_VARIABLE)
    server.answers[IN_THE_MIRROR] = [GOOD]
    assert content_of(folder_of(TOOL)) == {"a.bc": b"code"}
    assert server.requests == [IN_THE_MIRROR]


@pytest.mark.parametrize("name", ["rocm-device-libs", "ocloc", "ocloc-legacy"])
def test_each_pin_has_both_hashes_and_names_no_host(name):
    packages = pinned_tool(name).packages
    assert packages
    for package in packages:
        assert package.path.startswith("pool/main/")
        assert (len(package.sha256), len(package.sha1)) == (64, 40)
