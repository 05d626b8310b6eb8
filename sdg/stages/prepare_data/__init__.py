"""`prepare-data`: decode a data set once, into uint8 shards."""
