"""The model file: its container, its layout, and fits' checkpoints."""
