"""What users see: progress, text and sheets of images."""
