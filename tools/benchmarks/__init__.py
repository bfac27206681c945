"""The benchmarks of lasgd's speed, memory and accuracy."""
