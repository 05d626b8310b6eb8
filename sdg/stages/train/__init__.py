"""`train`: fit a model to the source domains with one method."""
