"""Tensors only: networks, methods and the engine. Nothing here knows about files or terminals."""
