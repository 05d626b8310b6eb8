"""One module per command. A stage joins the tensors of `core` to the files of `artifacts`."""
