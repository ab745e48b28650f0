"""What both models use: Adam, the gradient checker, model files, settings, progress and errors."""
