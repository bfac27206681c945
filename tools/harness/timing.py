"""Times functions and training epochs, and interleaves repeated measurements."""

import math
import random
import statistics
import time
from collections.abc import Callable, Mapping

import lasgd

type Action = Callable[[], object]
# A measurement runs once per call and returns its result, such as a duration in seconds.
type Measurement = Callable[[], float]


def time_call[Result](function: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    """Return the result of `function(*arguments)` and its duration in seconds."""
    start_time = time.perf_counter()
    return function(*arguments), time.perf_counter() - start_time


def measure_seconds(action: Action) -> float:
    return time_call(action)[1]


def compute_mean_epoch_seconds(model: lasgd.Model) -> float:
    return statistics.fmean(epoch.seconds for epoch in model.history)


def measure_marginal_epoch_seconds(measure_fit: Callable[[int], float], minimum_epochs: int, epochs: int) -> float:
    """Return the seconds per epoch without the setup, from the difference between a long fit and a short fit.

    `measure_fit` returns the duration of a fit of the given number of epochs. The short fit has `minimum_epochs`, and
    the long fit `epochs` more. The short fit also runs first as a warm-up, which makes the first touch of memory.
    """
    warm_up_seconds = measure_fit(minimum_epochs)
    long_seconds = measure_fit(minimum_epochs + epochs)
    short_seconds = measure_fit(minimum_epochs)
    return (long_seconds - min(warm_up_seconds, short_seconds)) / epochs


def sample_interleaved[Key, Result](
    measurements: Mapping[Key, Callable[[], Result]],
    repetitions: int,
    timeout: float = math.inf,
    *,
    shuffle: bool = False,
) -> dict[Key, list[Result]]:
    """Return the results of each of `measurements`. They are interleaved, so that transient load affects all of them.

    No repetition but the first begins after `timeout` seconds. `shuffle` gives each repetition its own order, so that
    the effect of a measurement on the next one is noise, which a confidence interval covers, and not bias.
    """
    samples: dict[Key, list[Result]] = {name: [] for name in measurements}
    names, rng, deadline = list(measurements), random.Random(0), time.perf_counter() + timeout
    for _ in range(repetitions):
        if shuffle:
            rng.shuffle(names)
        for name in names:
            samples[name].append(measurements[name]())
        if time.perf_counter() >= deadline:
            break
    return samples


def measure_interleaved[Key](
    measurements: Mapping[Key, Measurement], repetitions: int, timeout: float = math.inf
) -> dict[Key, float]:
    """Return the median of each sample of `sample_interleaved`."""
    samples = sample_interleaved(measurements, repetitions, timeout)
    return {name: statistics.median(sample) for name, sample in samples.items()}
