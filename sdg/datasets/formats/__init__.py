"""Listing the samples in a user's files, without decoding any. `files.py` is the way in."""
