"""Recall, ROC and DET curves, miss rates and plots."""
