"""Draws the README's picture: python docs/images/tables.py docs/images/tables.png"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import ikrt
from ikrt.metrics.plots import save_figure

wine = load_wine()
svm = ikrt.AdditiveSVC().fit(wine.data, wine.target == 1)
model = ikrt.quantize(svm, wine.data, layout="const16")
sweep = np.linspace(wine.data.min(axis=0), wine.data.max(axis=0), 400)
curves, bins = svm.curves(sweep)[0], model.encode(sweep) >> 4

figure = Figure(figsize=(9, 2.4), layout="constrained")
panels = figure.subplots(1, 4, sharey=True)
for axes, column in zip(panels, np.argsort(-np.ptp(curves, axis=0)), strict=False):
    table = model.fixed.tables[0, column, bins[:, column]] / model.fixed.scale
    curve = curves[:, column]
    axes.plot(sweep[:, column], table, color="tab:orange", label="its table: 16 bytes")
    axes.plot(sweep[:, column], curve - (curve - table).mean(), label="the SVM's curve")
    axes.set_xlabel(wine.feature_names[column].replace("_", " "))
    axes.spines[["top", "right"]].set_visible(False)
panels[0].set_ylabel("added to the score")
panels[0].legend(frameon=False, fontsize="small")
save_figure(figure, sys.argv[1])
