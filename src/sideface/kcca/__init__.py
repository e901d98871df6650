"""Kernels, kernel PCA and CCA. Arrays only: nothing here knows of faces."""
