"""Atomic writes."""

import os
import signal
import stat

import pytest
from support import run_python

from lasgd.io.decompression import COMPRESSED_SUFFIXES
from lasgd.io.sources import read_content
from lasgd.runtime.file_types import CODECS, FileType
from lasgd.runtime.files import check_writable, open_atomic

FILE_TYPE = FileType.from_signature("an example", rb"old|new")


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "output"
    path.write_bytes(b"old")
    return path


def test_a_file_is_replaced_only_on_exit_and_keeps_its_mode(path):
    path.chmod(0o640)
    with open_atomic(path, FILE_TYPE) as stream:
        stream.write(b"new")
        stream.flush()
        assert path.read_bytes() == b"old"
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o640)
    assert list(path.parent.iterdir()) == [path]


def test_an_exception_leaves_the_previous_file_and_no_temporary_file(path):
    def write_and_fail():
        with open_atomic(path, FILE_TYPE) as stream:
            stream.write(b"new")
            raise RuntimeError("interrupted")

    with pytest.raises(RuntimeError, match="interrupted"):
        write_and_fail()
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_a_symbolic_link_is_followed(path):
    link = path.with_name("link")
    link.symlink_to(path)
    with open_atomic(link, FILE_TYPE) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), path.read_bytes()) == (True, b"new")


def test_a_named_pipe_is_written_directly(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    check_writable(pipe, FILE_TYPE)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with open_atomic(pipe, FILE_TYPE) as stream:
            stream.write(b"new")
        assert (reader.read(), pipe.is_fifo()) == (b"new", True)


def test_an_error_names_the_requested_path_instead_of_the_temporary_file(tmp_path):
    path = tmp_path / "missing" / "output"
    with pytest.raises(FileNotFoundError) as error, open_atomic(path, FILE_TYPE):
        pass
    assert error.value.filename == str(path)


@pytest.mark.parametrize(("name", "error_type"), [("missing/output", FileNotFoundError), (".", IsADirectoryError)])
def test_check_writable_rejects_a_path_that_cannot_be_written(tmp_path, name, error_type):
    with pytest.raises(error_type) as error:
        check_writable(tmp_path / name, FILE_TYPE)
    assert error.value.filename == str(tmp_path / name)


def test_a_file_of_another_type_is_never_replaced_but_an_empty_one_is(path):
    path.write_bytes(b"other")
    with pytest.raises(FileExistsError, match="exists and is not an example"), open_atomic(path, FILE_TYPE):
        pass
    assert path.read_bytes() == b"other"
    path.write_bytes(b"")
    with open_atomic(path, FILE_TYPE) as stream:
        stream.write(b"new")
    assert path.read_bytes() == b"new"


@pytest.mark.parametrize("suffix", sorted(COMPRESSED_SUFFIXES | CODECS.keys() | {".GZ"}))
def test_every_codec_of_the_reader_is_written_and_recognized(tmp_path, suffix):
    path = tmp_path / f"output{suffix}"
    for content in (b"old", b"new" * 1000, b"other"):
        with open_atomic(path, FILE_TYPE) as stream:
            stream.write(content)
        assert (read_content(path), path.stat().st_size < 300, b".tmp" in path.read_bytes()) == (content, True, False)
    for content in (path.read_bytes(), b"old"):
        path.write_bytes(content)
        with pytest.raises(FileExistsError):
            check_writable(path, FILE_TYPE)


@pytest.mark.parametrize("name", ["output.lz4", "output.tar.gz", "output.tgz"])
def test_the_suffix_of_an_unsupported_codec_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match=r"cannot write a .* use one of \.gz"):
        check_writable(tmp_path / name, FILE_TYPE)


@pytest.mark.parametrize("directory", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_descriptor_is_written_at_its_offset_and_stays_open(path, directory, is_linked):
    with path.open("ab", buffering=0) as log:
        link = path.with_name("link")
        link.symlink_to(name := f"{directory}/{log.fileno()}")
        with open_atomic(link if is_linked else name, FILE_TYPE) as stream:
            stream.write(b" new")
        log.write(b" end")
    assert path.read_bytes() == b"old new end"


def test_a_descriptor_that_is_open_for_reading_is_refused(path):
    with path.open("rb") as stream, pytest.raises(OSError, match="not open for writing"):
        check_writable(f"/dev/fd/{stream.fileno()}", FILE_TYPE)


@pytest.mark.parametrize(
    ("signal_name", "has_unnamed_files"), [("SIGTERM", False), ("SIGHUP", False), ("SIGTERM", True), ("SIGKILL", True)]
)
def test_a_signal_ends_the_process_and_leaves_no_temporary_file(path, signal_name, has_unnamed_files):
    try:
        os.close(os.open(path.parent, os.O_WRONLY | os.O_TMPFILE))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    code = f"""
import os, signal, sys
from lasgd.runtime.files import FileType, open_atomic
if not {has_unnamed_files}:
    os.O_TMPFILE = os.O_DIRECTORY
with open_atomic(sys.argv[1], FileType.from_signature("an example", b"old")) as stream:
    stream.write(b"new")
    signal.raise_signal(signal.{signal_name})
"""
    assert run_python("-c", code, path, check=False).returncode == -getattr(signal, signal_name)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


def test_a_named_temporary_file_replaces_the_file_and_the_signal_handlers_are_unchanged(path, monkeypatch):
    monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with open_atomic(path, FILE_TYPE) as stream:
        stream.write(b"new")
        assert len(list(path.parent.iterdir())) == 2
    assert (signal.signal(signal.SIGHUP, previous_handler), signal.getsignal(signal.SIGTERM)) == (
        signal.SIG_IGN,
        signal.SIG_DFL,
    )
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"new", [path])
