"""What every trainer shares: the options, the one training loop, validation, warm starts and checkpoints."""
