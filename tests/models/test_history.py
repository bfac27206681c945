import pytest

import lasgd


@pytest.mark.parametrize("suffix", ["png", "svg", "svgz", "pdf", "eps", "ps", "jpg", "tif", "gif", "webp", "avif"])
def test_a_plot_replaces_only_an_image_of_its_format(suffix, tmp_path):
    history, path = lasgd.History([lasgd.Epoch(1, 0.1, 0.9)]), tmp_path / f"plot.{suffix}"
    history.plot(path)
    history.plot(path)
    path.write_text("1,2,3\n")
    with pytest.raises(FileExistsError, match=f"not an image in {suffix} format"):
        history.plot(path)
