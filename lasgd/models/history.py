"""The per-epoch record of a fit."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lasgd.runtime.extras import import_extra
from lasgd.runtime.file_types import FileType
from lasgd.runtime.files import FilePath, open_atomic
from lasgd.runtime.messages import escape_text

_IMAGE_SIGNATURES = {
    "avif": rb"....ftypavi",
    "gif": rb"GIF8[79]a",
    "pdf": rb"%PDF-",
    "pgf": rb"%% Creator: Matplotlib",
    "png": rb"\x89PNG",
    "svg": rb"<\?xml.*<svg|<svg",
    "svgz": rb"\x1f\x8b",
    "webp": rb"RIFF....WEBP",
    **dict.fromkeys(("eps", "ps"), rb"%!PS"),
    **dict.fromkeys(("jpeg", "jpg"), rb"\xff\xd8\xff"),
    **dict.fromkeys(("tif", "tiff"), rb"II\*\0|MM\0\*"),
}


@dataclass(frozen=True)
class Epoch:
    """The measurements of one epoch of a fit.

    Attributes
    ----------
    number : int
        The epoch's number, from 1.
    seconds : float
        Its duration, without validation.
    train_rmse : float
        For SGD, the RMSE of the errors met during the epoch; for ALS, the RMSE after it.
    validation_rmse : float or None
        The RMSE on the validation ratings, for a model of ratings.
    validation_ndcg : float or None
        NDCG@20 on the validation events, for a model of implicit feedback.
    lock_waits : int or None
        With ``schedule="locks"``, how often a thread found a lock held.
    spin_seconds : float or None
        With ``schedule="locks"``, the total time that threads waited for locks.
    """

    number: int
    seconds: float
    train_rmse: float
    validation_rmse: float | None = None
    validation_ndcg: float | None = None
    lock_waits: int | None = None
    spin_seconds: float | None = None


class History(tuple[Epoch, ...]):
    """A tuple with one `Epoch` for each epoch of a fit.

    Parameters
    ----------
    epochs : iterable of Epoch, default ()
        The epochs, in order.
    kept : int or None, default None
        The number of the epoch that the model is from. None means the last.

    Attributes
    ----------
    kept : int
        The number of the epoch that the model is from: the last, unless `patience` selected an earlier one.

    Raises
    ------
    IndexError
        If `kept` exceeds the number of epochs.
    """

    kept: int

    def __new__(cls, epochs: Iterable[Epoch] = (), kept: int | None = None) -> Self:
        history = super().__new__(cls, epochs)
        history.kept = len(history) if kept is None else range(len(history) + 1)[kept]
        return history

    def plot(self, path: FilePath | None = None, *, axes: Any = None) -> Any:
        """Plot the training and validation metrics by epoch. Requires the ``plot`` extra.

        Parameters
        ----------
        path : str, os.PathLike or None, default None
            A file to save the figure to. Its suffix, such as .png, .svg or .pdf, selects the format.
        axes : matplotlib.axes.Axes or None, default None
            The axes to draw on. None creates a new figure.

        Returns
        -------
        matplotlib.figure.Figure
            The figure that holds the axes.

        Raises
        ------
        ValueError
            If the history is empty, or the suffix of `path` is not an image format.
        OSError
            If `path` cannot be written, or exists and is not an image of that format.
        ImportError
            If Matplotlib is not installed.
        """
        if not self:
            raise ValueError("this model has no history to plot")
        if axes is None:
            axes = import_extra("matplotlib.figure", "plot").Figure((6.4, 4.2), layout="constrained").add_subplot()
        numbers = [epoch.number for epoch in self]
        lines = axes.plot(numbers, [epoch.train_rmse for epoch in self], "C0.-", label="training RMSE")
        axes.set(xlabel="epoch", ylabel="RMSE")
        axes.xaxis.get_major_locator().set_params(integer=True)
        if self[0].validation_rmse is not None:
            lines += axes.plot(numbers, [epoch.validation_rmse for epoch in self], "C1.-", label="validation RMSE")
        if self[0].validation_ndcg is not None:
            ndcg_axes = axes.twinx()
            lines += ndcg_axes.plot(numbers, [epoch.validation_ndcg for epoch in self], "C1.-", label="validation NDCG")
            ndcg_axes.set_ylabel("NDCG")
        if self.kept < len(self):
            lines.append(axes.axvline(self.kept, color="grey", linestyle=":", label="kept"))
        axes.legend(handles=lines, loc="center right")
        if path is not None:
            with open_atomic(path, get_image_type(path)) as stream:
                axes.figure.savefig(stream, format=_get_image_format(path))
        return axes.figure


def get_kept_epoch(history: History) -> Epoch:
    return history[history.kept - 1]


def get_image_type(path: FilePath) -> FileType:
    """Returns the type that the suffix of `path` selects. A format without a signature matches no existing file."""
    image_format = _get_image_format(path)
    return FileType.from_signature(f"an image in {image_format} format", _IMAGE_SIGNATURES.get(image_format, rb"(?!)"))


def _get_image_format(path: FilePath) -> str:
    formats = import_extra("matplotlib.backend_bases", "plot").FigureCanvasBase.get_supported_filetypes()
    if (suffix := Path(path).suffix[1:].lower()) not in formats:
        raise ValueError(f"{escape_text(path)} does not have the suffix of an image format; use .png, .svg or .pdf")
    return suffix
