"""The covariance of an unpenalised fit."""
