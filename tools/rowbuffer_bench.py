"""Measures the effect of the DRAM row buffer on one thread, in two experiments.

Blocks: the microbenchmark of Gülcan's thesis (Appendices A and B). An array of 64-byte chunks, far larger than the
caches, is read and written in shuffled blocks. The thesis disables the prefetchers, which requires root, and attributes
a plateau from blocks of 2 KB to the row buffer. Prefetchers and page tables also favor large blocks, so each has a
control here.

Load pairs: two cache lines are flushed and loaded repeatedly. The flush excludes cache hits, the repetition excludes
TLB misses, and no prefetcher follows loads on unrelated pages. A pair that is slower than the same lines with other
partners is in two rows of one bank, and its delay is the cost of replacing the row in the row buffer.
"""

import argparse
import mmap
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from harness.arguments import create_parser, parse_arguments
from harness.ratios import INTERVAL_COLUMN, INTERVAL_LEGEND, Ratio, estimate_ratio
from harness.report import Report, Row
from harness.timing import Measurement, measure_seconds, sample_interleaved
from lasgd.layout.memory import allocate_untouched
from lasgd.layout.ordering import _row_buffer
from lasgd.runtime.arrays import Array
from thesis.row_conflicts import LINES_PER_PAGE, PASS_COUNT, create_experiments, find_row_conflicts, time_pairs

# The throughput in each repetition, by pattern, block size and loop.
type Throughputs = Mapping[tuple[str, int, str], Sequence[float]]
# The nanoseconds of the pairs and those of their controls in each repetition, by experiment and load mode.
type PairDurations = Mapping[tuple[str, str], Sequence[tuple[float, float]]]

CHUNK_BYTES = 64
BLOCK_SIZES = [2**exponent for exponent in range(1, 11)]
# The thesis's plateau starts here. Comparisons use this fixed size, because the best of many sizes is biased upward.
PLATEAU_BLOCK_SIZE = 32
SPACED_STRIDE = 8
# More pages than a first-level TLB has entries, yet their lines fit in the first-level cache and in one huge page.
TLB_PAGE_COUNT = 256

THROUGHPUT_LEGEND = {
    "pattern": "the order of the chunks. Blocks are in random order, and linear or random inside.",
    "block": "the number of consecutive 64-byte chunks in a block.",
    "thesis, 4 KB": "the thesis's loop on 4 KB pages. Its loads overlap. Each cell is the median of the repetitions.",
    "thesis, huge": "the same on 2 MB pages.",
    "dependent, 4 KB": "each address comes from the previous load, so only a prefetcher can start a load early.",
    "dependent, huge": "the same on 2 MB pages.",
    "spaced, huge": f"the same with a block's chunks {SPACED_STRIDE} lines apart, which hinders the prefetchers.",
}
SPEEDUP_LEGEND = {
    "comparison": "two cells of the table above; blocks are random inside unless called linear. 'Cached loads' is a "
    f"separate loop through {TLB_PAGE_COUNT} lines, each on its own 4 KB of one huge page: a speedup near 1 means that "
    "the TLB holds 4 KB entries even for huge pages, as in a virtual machine whose host uses 4 KB pages.",
    "speedup": "the geometric mean of the ratios of their throughputs. Each repetition runs all loops in random order.",
    INTERVAL_COLUMN: INTERVAL_LEGEND,
}
PAIR_LEGEND = {
    "lines in": "where the two lines are in DRAM, as inferred from a separate, earlier timing.",
    "loads": "overlapping loads start together; a dependent load starts when the first has ended.",
    "nanoseconds": "both loads and one reading of the clock: the mean of the faster half of the timings, as the "
    "median of the repetitions.",
    "control nanoseconds": "the same for lines in two banks. For two rows, these are the same lines with other "
    "partners. For one row, they are equally far apart in the same 4 KB page.",
    "time over control": "the geometric mean of the ratios of the two durations. Above 1, the pair is slower.",
    INTERVAL_COLUMN: "as above. It does not cover the choice of lines, which can contribute about 1%.",
}


def create_block_order(chunk_count: int, block_size: int, shuffle_inside: bool, rng: np.random.Generator) -> Array:
    """Return the chunk indices as blocks of `block_size` consecutive chunks, with the blocks in random order."""
    blocks = np.arange(chunk_count, dtype=np.uint32).reshape(-1, block_size)[rng.permutation(chunk_count // block_size)]
    return (rng.permuted(blocks, axis=1) if shuffle_inside else blocks).ravel()


def create_spaced_order(order: Array) -> Array:
    """Map consecutive chunks to lines `SPACED_STRIDE` apart. The lines between them belong to distant blocks."""
    offset, index = np.divmod(order, len(order) // SPACED_STRIDE)
    return np.asarray(index * SPACED_STRIDE + offset, np.uint32)


def generate_patterns(chunk_count: int) -> Iterator[tuple[str, int, Array]]:
    """Yield the name, block size and access order of each pattern."""
    rng = np.random.default_rng(0)
    yield "complete random", 1, create_block_order(chunk_count, 1, False, rng)
    for name, shuffle_inside in (("in-block linear", False), ("in-block random", True)):
        for block_size in BLOCK_SIZES:
            yield name, block_size, create_block_order(chunk_count, block_size, shuffle_inside, rng)
    yield "complete linear", chunk_count, np.arange(chunk_count, dtype=np.uint32)


def measure_independent_loads(chunks: Array, order: Array) -> float:
    """Return the throughput, in million chunks per second, of the thesis's loop over `order`."""
    _row_buffer.flush_chunks(chunks, order)
    return len(order) / measure_seconds(lambda: _row_buffer.visit_chunks(chunks, order)) / 1e6


def measure_dependent_loads(chunks: Array, order: Array, cycle_count: int = 1) -> float:
    """Return the throughput, in million chunks per second, of pointer chasing `cycle_count` times through `order`."""
    chunks[order, 1] = np.roll(order, -1)
    _row_buffer.flush_chunks(chunks, order)
    step_count = cycle_count * len(order)
    return step_count / measure_seconds(lambda: _row_buffer.chase_pointers(chunks, order[0], step_count)) / 1e6


def read_huge_page_bytes() -> int:
    return 1024 * int(re.findall(r"AnonHugePages:\s*(\d+)", Path("/proc/self/smaps_rollup").read_text())[0])


def allocate_arrays(byte_count: int) -> dict[str, Array]:
    """Return an array of chunks on 4 KB pages and one on huge pages, by page size."""
    mapping = mmap.mmap(-1, byte_count, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    mapping.madvise(mmap.MADV_NOHUGEPAGE)
    arrays = {"4 KB": np.frombuffer(mapping, np.uint32), "huge": allocate_untouched(byte_count // 4, np.uint32)}
    initial_huge_page_bytes = read_huge_page_bytes()
    for array in arrays.values():
        array[:] = 1
    print(f"{(read_huge_page_bytes() - initial_huge_page_bytes) / byte_count:.0%} of the second array is on huge pages")
    return {page_size: array.reshape(-1, CHUNK_BYTES // 4) for page_size, array in arrays.items()}


def create_pattern_measurements(arrays: Mapping[str, Array]) -> dict[tuple[str, int, str], Measurement]:
    """Return a measurement for each pattern, block size and loop.

    Each visits only a prefix of its order, so that all orders fit in memory together and can be interleaved.
    """
    chunk_count = len(arrays["huge"])
    measurements: dict[tuple[str, int, str], Measurement] = {}
    for pattern, block_size, order in generate_patterns(chunk_count):
        loops = {
            f"{loop}, {page_size}": partial(measure, chunks, order[: chunk_count // divisor].copy())
            for loop, measure, divisor in (
                ("thesis", measure_independent_loads, 8),
                ("dependent", measure_dependent_loads, 32),
            )
            for page_size, chunks in arrays.items()
        }
        if pattern.endswith("random"):
            spaced_order = create_spaced_order(order)[: chunk_count // 32].copy()
            loops["spaced, huge"] = partial(measure_dependent_loads, arrays["huge"], spaced_order)
        measurements |= {(pattern, block_size, loop): measure for loop, measure in loops.items()}
    return measurements


def measure_tlb_speedup(arrays: Mapping[str, Array], repetitions: int) -> Ratio:
    """Return the speedup from huge pages of a loop that hits the cache, so that only address translation differs."""
    # The extra line in the stride distributes the lines over all cache sets.
    order = np.random.default_rng(0).permutation(TLB_PAGE_COUNT).astype(np.uint32) * (LINES_PER_PAGE + 1)
    measurements = {name: partial(measure_dependent_loads, chunks, order, 4096) for name, chunks in arrays.items()}
    throughputs = sample_interleaved(measurements, repetitions, shuffle=True)
    return estimate_ratio(throughputs["huge"], throughputs["4 KB"])


def tabulate_throughputs(throughputs: Throughputs) -> list[Row]:
    rows: dict[tuple[str, int], Row] = {}
    for (pattern, block_size, loop), sample in throughputs.items():
        row = rows.setdefault((pattern, block_size), {"pattern": pattern, "block": block_size})
        row[loop] = statistics.median(sample)
    return list(rows.values())


def estimate_speedups(throughputs: Throughputs) -> dict[str, Ratio]:
    """Return the two speedups that define the thesis's plateau, followed by those that have other causes."""

    def get_sample(loop: str, block_size: int = PLATEAU_BLOCK_SIZE, order: str = "random") -> Sequence[float]:
        return throughputs["complete random" if block_size == 1 else f"in-block {order}", block_size, loop]

    thesis_loop = "thesis, 4 KB"
    comparisons = {
        "thesis's loop: linear 2 KB blocks over single chunks": (
            get_sample(thesis_loop, order="linear"),
            get_sample(thesis_loop, 1),
        ),
        "thesis's loop: linear 64 KB blocks over 2 KB blocks": (
            get_sample(thesis_loop, BLOCK_SIZES[-1], "linear"),
            get_sample(thesis_loop, order="linear"),
        ),
        "prefetchers: dependent over spaced, 2 KB blocks": (get_sample("dependent, huge"), get_sample("spaced, huge")),
        "page tables: huge over 4 KB pages, dependent single chunks": (
            get_sample("dependent, huge", 1),
            get_sample("dependent, 4 KB", 1),
        ),
    }
    return {name: estimate_ratio(*samples) for name, samples in comparisons.items()}


def describe_speedups(speedups: Mapping[str, Ratio]) -> list[str]:
    """State each of `speedups`, and whether the first two show the thesis's plateau."""
    up_to_plateau, beyond_plateau, *_ = speedups.values()
    if up_to_plateau.interval is None:
        verdict = "undetermined"
    elif beyond_plateau.is_above_one:
        verdict = "not found, because larger blocks are faster still"
    elif not up_to_plateau.is_above_one:
        verdict = "not found, because 2 KB blocks are not measurably faster than single chunks"
    else:
        verdict = "consistent with this run, because the throughput increases up to 2 KB and not measurably beyond"
    descriptions = [f"{name}: {speedup.describe()}." for name, speedup in speedups.items()]
    return [*descriptions, f"The thesis's plateau from 2 KB: {verdict}."]


def measure_pairs(chunks: Array, pairs: Array, is_dependent: bool) -> tuple[float, float]:
    """Return the mean nanoseconds of an experiment's pairs and of its controls, which alternate in every pass."""
    nanoseconds = time_pairs(chunks, pairs, 2 * PASS_COUNT, is_dependent=is_dependent)
    return float(nanoseconds[0].mean()), float(nanoseconds[1].mean())


def summarize_pairs(durations: PairDurations) -> tuple[list[Row], list[str]]:
    """Return the table of the load pairs, and the conclusions about the row buffer."""
    rows, conclusions, ratios = [], [], {}
    for (experiment, mode), sample in durations.items():
        pair_sample, control_sample = zip(*sample, strict=True)
        ratios[experiment, mode] = ratio = estimate_ratio(pair_sample, control_sample)
        rows.append(
            {
                "lines in": experiment,
                "loads": mode,
                "nanoseconds": statistics.median(pair_sample),
                "control nanoseconds": statistics.median(control_sample),
                **ratio.to_cells("time over control"),
            }
        )
        conclusions.append(f"{mode} loads from {experiment}, over two banks: {ratio.describe('slower', 'faster')}.")
    conflict_ratio = ratios.get(("two rows of one bank", "overlapping"))
    if conflict_ratio is None:
        verdict = "not isolated, because the search found too few row conflicts"
    elif conflict_ratio.interval is None:
        verdict = "undetermined"
    elif not conflict_ratio.is_above_one:
        verdict = "not isolated, because the pairs that the search selected are not measurably slower when timed again"
    else:
        delays = {
            mode: statistics.median(pair - control for pair, control in sample)
            for (experiment, mode), sample in durations.items()
            if experiment == "two rows of one bank"
        }
        is_dependent_slower = ratios["two rows of one bank", "dependent"].is_above_one
        dependent_delay = f"{delays['dependent']:.1f} ns" if is_dependent_slower else "no measurable time"
        verdict = (
            f"isolated. A row conflict adds {delays['overlapping']:.1f} ns to a pair of overlapping loads, and "
            f"{dependent_delay} to a pair of dependent loads"
        )
    return rows, [*conclusions, f"The row buffer: {verdict}."]


def report_load_pairs(report: Report, chunks: Array, arguments: argparse.Namespace) -> list[str]:
    """Search `chunks` for row conflicts, add their table to `report`, and return the conclusions."""
    # A server has up to about 1,000 banks, so most targets have a conflict among 4,096 candidates.
    target_count, candidate_count = 32, 128 if arguments.quick else 4096
    lines = np.random.default_rng(0).integers(len(chunks), size=(1 + candidate_count, target_count))
    conflicts = find_row_conflicts(partial(time_pairs, chunks), lines[0], lines[1:])
    measurements = {
        (experiment, mode): partial(measure_pairs, chunks, pairs, mode == "dependent")
        for experiment, pairs in create_experiments(conflicts).items()
        for mode in ("overlapping", "dependent")
    }
    rows, conclusions = summarize_pairs(sample_interleaved(measurements, arguments.repetitions, shuffle=True))
    if not rows:
        return conclusions
    report.add_table("Load pairs", rows)
    report.add_legend(PAIR_LEGEND)
    row_bytes = CHUNK_BYTES * statistics.median_low(conflicts.same_row_mask.sum(axis=0).tolist())
    return [
        f"The search found a row conflict for {len(conflicts.targets)} of {target_count} lines. A median of "
        f"{row_bytes:,} bytes of such a line's 4 KB page are in its DRAM row.",
        *conclusions,
    ]


def plot_throughputs(report: Report, rows: list[Row]) -> None:
    with report.open_figure(2) as panels:
        for axes, pattern in zip(panels, ("in-block linear", "in-block random"), strict=True):
            pattern_rows = [rows[0], *(row for row in rows if row["pattern"] == pattern)]
            for loop in list(pattern_rows[1])[2:]:
                axes.loglog([1, *BLOCK_SIZES], [row[loop] for row in pattern_rows], "o-", label=loop)
            axes.set(title=pattern, xlabel="chunks per block", ylabel="million chunks per second")
            axes.legend()


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument(
        "--megabytes",
        type=int,
        default=512,
        choices=[2**exponent for exponent in range(4, 14)],
        metavar="2^N",
        help="the size of each of the two arrays",
    )
    parser.set_defaults(repetitions=7, threads=1)
    arguments = parse_arguments(parser)
    if not _row_buffer.CAN_FLUSH:
        raise SystemExit("this tool flushes cache lines, which requires an x86-64 or AArch64 processor")
    report, arrays = Report(arguments), allocate_arrays((16 if arguments.quick else arguments.megabytes) << 20)

    throughputs = sample_interleaved(create_pattern_measurements(arrays), arguments.repetitions, shuffle=True)
    rows = tabulate_throughputs(throughputs)
    report.add_table("Million chunks per second", rows)
    report.add_legend(THROUGHPUT_LEGEND)

    speedups = estimate_speedups(throughputs)
    speedups["TLB reach: huge over 4 KB pages, cached loads"] = measure_tlb_speedup(arrays, arguments.repetitions)
    report.add_table("Speedups", [{"comparison": name} | ratio.to_cells("speedup") for name, ratio in speedups.items()])
    report.add_legend(SPEEDUP_LEGEND)

    report.add_conclusions(describe_speedups(speedups) + report_load_pairs(report, arrays["huge"], arguments))
    if arguments.plot:
        plot_throughputs(report, rows)


if __name__ == "__main__":
    main()
