"""Time one Python contender once, after a warm-up. Prints its seconds and its measure."""

import sys
import time
import warnings

import numpy as np

from benchmarks.workloads import WORKLOADS

name, contender, folder = sys.argv[1:]
workload = WORKLOADS[name]
job = workload.peers.get(contender, workload.ours)
table = [np.load(f"{folder}/{part}.npy") for part in "Xy"] if workload.data else []

warnings.simplefilter("ignore")
job(*table)
start = time.perf_counter()
measure = job(*table)
print(time.perf_counter() - start, measure())
