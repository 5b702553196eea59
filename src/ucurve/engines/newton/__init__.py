"""The engine for any likelihood: Newton steps, each a weighted least-squares problem."""
