"""Training, comparing and using models. These modules return results, and print nothing."""
