"""The bootstrap: resamples, replicates of a model, and what they say."""
