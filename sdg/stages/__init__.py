"""One module or package for each command, named as users type it."""
