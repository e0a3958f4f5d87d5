"""Training: a step, the loop, the optimisers, mini-batches and the loss curve."""
