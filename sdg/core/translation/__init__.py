"""Translators, which redraw an image in the style of another source domain, and their training."""
