"""`make gpu-check`: whether sdg works on this machine, and how fast."""
