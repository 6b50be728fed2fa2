"""Kernels, SVM solvers, multiple kernel learning and hard-negative mining."""
