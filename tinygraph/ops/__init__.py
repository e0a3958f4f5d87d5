"""The ops. In their docstrings g is ∂L/∂out, the upstream gradient, and ⊙ multiplies elementwise."""

from ..op import Op
from . import dispatch  # noqa: F401 (it gives nodes their operators)
from .activations import GELU, Exp, ReLU, Sigmoid, Softmax, Tanh
from .arithmetic import Abs, Add, Div, Mul, Neg, Power, Sub
from .convolution import Conv2d, ConvTranspose2d, MaxPool2d
from .dropout import Dropout
from .logarithms import Log
from .losses import BCE, CrossEntropy
from .masks import Maximum, Minimum, StopGradient, Where
from .matrix import Concat, MatMul, Reshape, Stack, Transpose
from .normalization import BatchNorm, LayerNorm
from .reductions import LogSumExp, Max, Mean, Min, Sum, SumOfSquares
from .selection import Gather, Index, Pad, Take

__all__ = [
    "BCE", "GELU", "Abs", "Add", "BatchNorm", "Concat", "Conv2d", "ConvTranspose2d", "CrossEntropy", "Div",
    "Dropout", "Exp", "Gather", "Index", "LayerNorm", "Log", "LogSumExp", "MatMul", "Max", "MaxPool2d",
    "Maximum", "Mean", "Min", "Minimum", "Mul", "Neg", "Op", "Pad", "Power", "ReLU", "Reshape", "Sigmoid",
    "Softmax", "Stack", "StopGradient", "Sub", "Sum", "SumOfSquares", "Take", "Tanh", "Transpose", "Where",
]  # fmt: skip
