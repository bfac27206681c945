"""The objective of one row, and the least-squares row solver that ALS and fold-in share."""
