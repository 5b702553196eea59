"""Engines: how a design is fitted to a response, plain or under a penalty."""
