"""A linear head on a frozen backbone, with every choice made by cross-validation."""
