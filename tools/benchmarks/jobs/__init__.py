"""The jobs that benchmarks.features times, each with its peers."""
