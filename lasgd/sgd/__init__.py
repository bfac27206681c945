"""Stochastic gradient descent: its options, update rules, schedules and kernel."""
