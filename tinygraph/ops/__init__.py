"""The ops. In their docstrings g is ∂L/∂out, the gradient that arrives, and ⊙ multiplies elementwise."""

from .arithmetic import Add, Div, Mul, Neg, Power, Sub
from .base import Op
from .functions import Exp, Log, ReLU, Sigmoid, Softmax, Tanh
from .losses import BCE, CrossEntropy
from .matrix import MatMul, Reshape, Transpose
from .reductions import Mean, Sum, SumOfSquares

__all__ = [
    "BCE", "Add", "CrossEntropy", "Div", "Exp", "Log", "MatMul", "Mean", "Mul", "Neg", "Op", "Power", "ReLU",
    "Reshape", "Sigmoid", "Softmax", "Sub", "Sum", "SumOfSquares", "Tanh", "Transpose",
]  # fmt: skip
