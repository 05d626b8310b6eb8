"""`make bench`: sdg's commands and steps on generated data, each beside a floor from the same run."""
