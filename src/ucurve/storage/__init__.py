"""The model file, and writing files safely."""
