"""Images in memory, how batches are drawn from them, and augmentation."""
