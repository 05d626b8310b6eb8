"""`evaluate`: score a trained model on domains that it has not seen."""
