"""Time one Python contender once, after a warm-up. Prints its seconds and its measure."""

import sys
import time
import warnings

import numpy as np

from benchmarks.workloads import WORKLOADS

name, contender, folder = sys.argv[1:]
workload = WORKLOADS[name]
job = workload.peers.get(contender, workload.ours)
X, y = np.load(f"{folder}/X.npy"), np.load(f"{folder}/y.npy")

warnings.simplefilter("ignore")
job(X, y)
start = time.perf_counter()
measure = job(X, y)
print(time.perf_counter() - start, measure())
