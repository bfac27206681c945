"""Orders the updates within a block: LASGD, interleaving and the memory simulator."""
