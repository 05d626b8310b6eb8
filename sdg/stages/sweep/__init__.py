"""`sweep`: prepare, search, train, evaluate and report, skipping whatever is finished."""
