"""Shared kernels, sparse rows and the executors that run them."""
