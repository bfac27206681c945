"""Loads mpi4py and the MPI library, with an error that says how to install whichever is missing."""

from lasgd.runtime.extras import MissingExtraError, import_extra

try:
    MPI, pkl5, run = (import_extra(f"mpi4py.{module}", "mpi") for module in ("MPI", "util.pkl5", "run"))
except MissingExtraError:
    raise
except (ImportError, RuntimeError) as error:
    # A wheel of mpi4py searches for the library and raises RuntimeError. A source build fails to link to it.
    raise MissingExtraError(
        f"mpi4py cannot load an MPI library ({str(error).splitlines()[-1]}); "
        "load your cluster's MPI module, or run pip install mpich"
    ) from None
