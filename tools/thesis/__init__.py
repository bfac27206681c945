"""The experiments of Gülcan's thesis and of the paper by Deng et al."""
