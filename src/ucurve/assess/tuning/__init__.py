"""One method's curve, and the choice of its knob."""
