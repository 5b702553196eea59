"""ucurve beside its peers: see docs/performance.md."""
