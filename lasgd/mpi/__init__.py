"""Trains SGD over MPI, with results that are bitwise identical to those of one machine.

After this package is imported, an uncaught error or an exit with an error status on one rank aborts the whole job,
which would otherwise hang.
"""

from typing import Any

from lasgd.data.duplicates import DuplicatePolicy
from lasgd.data.ratings import Ratings, check_ratings
from lasgd.models.model import Model
from lasgd.mpi.communicator import Communicator
from lasgd.mpi.failures import install_exit_hooks
from lasgd.mpi.train import JobOptions, train_distributed
from lasgd.runtime.files import FilePath
from lasgd.sgd.trainer import SGD
from lasgd.training.loop import Callback

__all__ = ["fit"]

install_exit_hooks()


def fit(
    trainer: SGD,
    local_ratings: Ratings | None,
    comm: Any = None,
    *,
    output: FilePath | None = None,
    seen: bool = True,
    duplicates: DuplicatePolicy | None = None,
    checkpoint: FilePath | None = None,
    progress: bool | None = None,
    callback: Callback | None = None,
) -> Model:
    """Train one model on the ratings of all ranks. Every rank of `comm` must call this.

    Parameters
    ----------
    trainer : SGD
        The options, which must be equal on all ranks except for `threads`.
    local_ratings : Ratings or None
        This rank's ratings, if it has any.
    comm : mpi4py.MPI.Intracomm or None, default None
        The ranks. None means ``MPI.COMM_WORLD``.
    output : str, os.PathLike or None, default None
        A file that rank 0 saves the model to.
    seen : bool, default True
        Whether `output` stores each user's seen items.
    duplicates : {"last", "first", "sum", "mean", "max", "error"} or None, default None
        The policy for a pair that several ranks have. Without times, a higher rank's rating counts as later.
    checkpoint : str, os.PathLike or None, default None
        A file that rank 0 writes after each epoch. The fit resumes from it on any number of ranks.
    progress : bool or None, default None
        Whether rank 0 shows a progress bar. None shows it if standard error is a terminal.
    callback : callable or None, default None
        Called with each `Epoch`. Returning True on any rank stops the fit.

    Returns
    -------
    Model
        The same model on every rank. It has no seen items, because no rank may be able to hold them all.

    Raises
    ------
    ValueError, TypeError, OSError
        On every rank, if the ratings, the options or the files of any rank are invalid.
    DivergenceError
        On every rank, if the factors grow without bound.
    RuntimeError
        If another rank has exited instead of calling this.
    """
    with Communicator(comm) as communicator:
        with communicator.propagate_errors():
            if local_ratings is not None:
                check_ratings("local_ratings", local_ratings)
            local_entries = [] if local_ratings is None else [local_ratings._restore_constant_values()._to_entries()]
        options = JobOptions(duplicates, output, seen, checkpoint, progress, callback, returns_on_all_ranks=True)
        contents = train_distributed(trainer, local_entries, options, communicator)
    assert contents is not None
    return Model(contents)
