"""Training: a step, the loop, the optimisers, mini-batches and the loss curve."""

from .descent import DivergenceWarning, train, train_step
from .history import History
from .optimizers import SGD, Adam, Optimizer

__all__ = ["SGD", "Adam", "DivergenceWarning", "History", "Optimizer", "train", "train_step"]
