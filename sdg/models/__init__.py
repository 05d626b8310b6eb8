"""Trained networks in files, and predicting with them."""
