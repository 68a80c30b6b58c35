"""Prints scikit-learn's best time for one shuffled logistic pass, plain and then averaged."""

import sys
import time

import numpy as np
from sklearn.linear_model import SGDClassifier

columns = np.fromfile(sys.argv[1]).reshape(-1, int(sys.argv[2]))
y, x = columns[0], np.ascontiguousarray(columns[1:].T)


def seconds(average):
    model = SGDClassifier(loss="log_loss", max_iter=1, tol=None, average=average)
    began = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - began


for average in (False, True):
    print(min(seconds(average) for _ in range(3)))
