"""Responses: what the target is. Each kind is one file, and no other layer asks which it has."""
