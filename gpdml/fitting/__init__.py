"""Training with PyTorch. One batched trainer serves trials and fits, and both recipes."""
