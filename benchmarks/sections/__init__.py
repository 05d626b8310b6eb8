"""One table a file. Its docstring is printed above the table, and `rows(bench)` measures it."""
