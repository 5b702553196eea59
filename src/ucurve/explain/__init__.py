"""Why a model predicts what it does: effects, contributions and margins."""
