"""What a model keeps of its training rows, and saves in their place."""
