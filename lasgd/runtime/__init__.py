"""Runtime support: threads, instruction-set dispatch, seeds, resource limits, option checks and atomic writes."""
