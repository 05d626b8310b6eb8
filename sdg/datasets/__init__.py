"""Images on disk: reading what users have, and the prepared data sets that runs load."""
