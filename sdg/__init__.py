"""Train image models that keep working when the style of the pictures changes."""
