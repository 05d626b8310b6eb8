"""`nas-search`: find the cut at which a backbone should destylize."""
