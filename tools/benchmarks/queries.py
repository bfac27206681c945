"""Times top-10 queries against implicit for each trainer, because the factors determine how much can be pruned.

Both libraries rank with the same factors, and exclude each user's seen items.
"""

import tracemalloc

import numpy as np

import lasgd
from benchmarks.internals import copy_without_caches, replace_factors
from benchmarks.jobs.queries import create_top_ten_jobs
from harness.arguments import create_parser, parse_arguments
from harness.data import get_source_label, load_training_triples
from harness.report import Report, Row

TITLE = "Microseconds per user"


def create_unprunable_model(model: lasgd.Model) -> lasgd.Model:
    """Return `model` with random item factors of equal norm, so that no upper bound can prune an item."""
    item_factors = np.random.default_rng(0).standard_normal(model.item_factors.shape, np.float32)
    item_factors /= np.linalg.norm(item_factors, axis=1, keepdims=True)
    return replace_factors(model, model.user_factors, item_factors)


def measure_extra_megabytes(model: lasgd.Model) -> float:
    """Return the peak memory of a model's first top-10 query for all users, excluding the result."""
    uncached_model = copy_without_caches(model)
    tracemalloc.start()
    items, scores = uncached_model.recommend(uncached_model.user_ids)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The search index holds a copy of the item factors in mapped memory, which tracemalloc does not trace.
    return (peak_bytes + model.item_factors.nbytes - items.nbytes - scores.nbytes) / 1e6


def main() -> None:
    parser = create_parser(__doc__, ["movielens_20m"])
    parser.add_argument("--factors", type=int, default=64)
    arguments = parse_arguments(parser)
    report = Report(arguments)
    rows: list[Row] = []
    for source in arguments.data:
        train = lasgd.Ratings(*load_training_triples(source, arguments))
        models = {
            trainer_class.__name__: trainer_class(factors=arguments.factors).fit(train)
            for trainer_class in (lasgd.SGD, lasgd.ALS, lasgd.ImplicitALS)
        }
        models["unprunable"] = create_unprunable_model(models["ImplicitALS"])
        for name, model in models.items():
            extra_megabytes = measure_extra_megabytes(model)
            for job in create_top_ten_jobs(model, train, arguments.threads):
                comparison = job.compare_with_peers(arguments.repetitions)
                rows.append(
                    {
                        "data": get_source_label(source),
                        "model": name,
                        "extra MB for all users": extra_megabytes,
                        "job": job.name,
                        "lasgd": 1e6 * comparison.lasgd_seconds,
                        "implicit": 1e6 * comparison.peer_seconds,
                        "speedup": comparison.speedup,
                    }
                )
    report.add_table(TITLE, rows)
    report.plot_bars(TITLE, ["model", "job"], ["speedup"])
