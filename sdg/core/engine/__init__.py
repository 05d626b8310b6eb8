"""The one training loop. Methods, the search and the translators all run on it."""
