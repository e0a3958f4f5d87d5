"""Training: a step, the loop, the optimisers, mini-batches and the loss curve."""

from .history import History
from .loop import train
from .optimizers import SGD, Adam, Optimizer
from .step import DivergenceWarning, train_step

__all__ = ["SGD", "Adam", "DivergenceWarning", "History", "Optimizer", "train", "train_step"]
