"""Fitted models: plain arrays that predict, describe themselves, and get saved."""
