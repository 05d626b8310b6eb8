"""Versioned folders of safetensors and YAML, named by the recipe that made them."""
