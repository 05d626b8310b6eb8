"""`distil`: teach a small network from a finished classifier."""
