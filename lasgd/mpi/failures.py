"""Ends the whole job when one rank fails or exits early, unless every rank raises the same error.

A rank that exits blocks in MPI_Finalize, so it first announces its exit through MPI's name service. A message could
be matched by a receive of the application, and a collective operation would need ranks that never import lasgd.
"""

import atexit
import sys
import threading
import time
import traceback
from contextlib import suppress
from types import CodeType, TracebackType
from typing import Any, Literal

from lasgd.mpi.library import MPI, run

_COLLECTIVE_ATTRIBUTE = "_is_raised_on_every_rank"
_EXIT_SERVICE_NAME = "lasgd-exit-of-rank-{}"
_POLL_SECONDS, _LOOKUP_INTERVAL_SECONDS = 0.001, 1.0
# If all ranks exit with an error status within this time, as after a usage error, none is aborted.
_EXIT_TIMEOUT_SECONDS = 3.0
# The ids of `sys.monitoring` that are not reserved for debuggers, coverage tools, profilers or optimizers.
_MONITORING_TOOL_IDS = (3, 4)


def mark_collective[Error: BaseException](error: Error) -> Error:
    """Marks an error that every rank raises at the same point, so that no rank is left waiting."""
    setattr(error, _COLLECTIVE_ATTRIBUTE, True)
    return error


def is_collective(error: BaseException) -> bool:
    return hasattr(error, _COLLECTIVE_ATTRIBUTE)


def abort_job_at_exit(status: int | SystemExit) -> None:
    """Without this, the rank would deadlock in MPI_Finalize with the ranks that wait for its messages."""
    if _has_other_ranks():
        run.set_abort_status(status)


def wait_for_ranks(request: Any, comm: Any) -> None:
    """Waits for the collective operation `request` of `comm`, and raises if a rank has exited instead of joining it."""
    # Each rank watches the next one. If any has exited, some rank that waits has a successor that has.
    (next_rank,) = comm.group.Translate_ranks([(comm.rank + 1) % comm.size], MPI.COMM_WORLD.group)
    lookup_time = time.monotonic() + _LOOKUP_INTERVAL_SECONDS
    while not request.Test():
        time.sleep(_POLL_SECONDS)
        if time.monotonic() > lookup_time:
            # A rank with an error status aborts the job itself, after it has printed its message.
            if _get_exit_state(next_rank) == "exited":
                abort_job_at_exit(1)
                raise RuntimeError(f"rank {next_rank} exited, but every rank of comm must call lasgd.mpi.fit")
            lookup_time = time.monotonic() + _LOOKUP_INTERVAL_SECONDS


def install_exit_hooks() -> None:
    previous_hook = sys.excepthook

    def report_and_abort(error_type: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        previous_hook(error_type, error, trace)
        if not is_collective(error):
            abort_job_at_exit(1)

    sys.excepthook = report_and_abort
    atexit.register(_announce_exit, "exited")
    # An uncaught SystemExit does not reach `sys.excepthook`, but it unwinds the outermost frame of the main thread.
    *_, (outermost_frame, _) = traceback.walk_stack(sys._current_frames()[threading.main_thread().ident or 0])
    monitoring = sys.monitoring
    for tool_id in _MONITORING_TOOL_IDS:
        if monitoring.get_tool(tool_id) is None:
            monitoring.use_tool_id(tool_id, "lasgd.mpi")
            monitoring.register_callback(tool_id, monitoring.events.PY_UNWIND, _abort_on_error_status)
            monitoring.set_local_events(tool_id, outermost_frame.f_code, monitoring.events.PY_UNWIND)
            break


def _abort_on_error_status(_code: CodeType, _offset: int, error: BaseException) -> None:
    if not isinstance(error, SystemExit) or error.code in (None, 0) or is_collective(error) or not _has_other_ranks():
        return
    _announce_exit("failed")
    deadline = time.monotonic() + _EXIT_TIMEOUT_SECONDS
    for rank in range(MPI.COMM_WORLD.size):
        while _get_exit_state(rank) is None:
            if time.monotonic() > deadline:
                abort_job_at_exit(error)
                return
            time.sleep(_LOOKUP_INTERVAL_SECONDS / 10)


def _has_other_ranks() -> bool:
    return bool(MPI.Is_initialized() and not MPI.Is_finalized() and MPI.COMM_WORLD.size > 1)


def _announce_exit(state: Literal["exited", "failed"]) -> None:
    if _has_other_ranks() and _get_exit_state(MPI.COMM_WORLD.rank) is None:
        # Some launchers have no name service.
        with suppress(MPI.Exception):
            MPI.Publish_name(_EXIT_SERVICE_NAME.format(MPI.COMM_WORLD.rank), state)


def _get_exit_state(world_rank: int) -> str | None:
    try:
        return str(MPI.Lookup_name(_EXIT_SERVICE_NAME.format(world_rank)))
    except MPI.Exception:
        return None
