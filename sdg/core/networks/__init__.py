"""Backbones with named cuts, heads, the stylizer and the translators."""
