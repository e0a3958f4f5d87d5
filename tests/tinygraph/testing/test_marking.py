import numpy as np
import pytest
from checker_cases import layers, unary
from scipy.special import expit

import tinygraph as tg
from tinygraph.testing import GradientError, check_op

Zeros = unary("Zeros", np.zeros_like, lambda g, out, x: 0 * g)


@pytest.mark.parametrize("reference", [tg.Sigmoid, expit])
def test_a_forward_pass_of_zeros_fails_only_against_a_reference(reference):
    check_op(Zeros, examples=10)
    with pytest.raises(GradientError, match=r"^Zeros.forward differs from the reference") as caught:
        check_op(Zeros, reference=reference)
    with pytest.raises(GradientError, match="differs from the reference"):
        eval(str(caught.value).split("reproduce:")[1].strip())


def test_other_arithmetic_and_other_input_names_pass():
    class Homework(tg.Op):
        def forward(self, z):
            return (1 + np.tanh(z / 2)) / 2

        def backward_z(self, grad, out, z):
            return grad * out * (1 - out)

    check_op(Homework, reference=tg.Sigmoid, require=["z"])
    check_op(layers.StagedBatchNorm, reference=layers.BatchNorm, examples=30)
    check_op(layers.LayerNorm, reference=tg.LayerNorm, examples=30)


def test_homework_cannot_choose_its_own_domain_shapes_or_options():
    with pytest.raises(GradientError, match="differs"):
        check_op(unary("Identity", lambda x: x, lambda g, out, x: g, x=(0, 5)), reference=tg.ReLU)
    with pytest.raises(GradientError, match="refuses inputs that the reference takes"):
        check_op(unary("Vectors", np.tanh, lambda g, o, x: g * (1 - o**2), "(n)->(n)"), reference=tg.Tanh)

    class NoAlpha(layers.ELU):
        def forward(self, x):
            return np.where(x > 0, x, np.exp(x) - 1)

        def backward_x(self, grad, out, x):
            return grad * np.where(x > 0, 1, out + 1)

    with pytest.raises(GradientError, match=r"(?s)differs.*alpha=0.6"):
        check_op(NoAlpha, reference=layers.ELU)


def test_homework_must_have_the_options_of_the_reference():
    silu = unary("Swish", lambda x: x * expit(x), lambda g, out, x: g * (out + expit(x) * (1 - out)))
    with pytest.raises(GradientError, match="Swish lacks the reference's option `beta`"):
        check_op(silu, reference=layers.Swish)


def test_the_numbers_in_the_homework_are_tried_too():
    with pytest.raises(GradientError, match="backward_x is wrong"):
        check_op(unary("Exp", np.exp, lambda g, out, x: g * out * (x != 0.123)), reference=tg.Exp)


def test_required_rules():
    check_op(layers.Huber, require=["a"], examples=5)
    with pytest.raises(GradientError, match="backward_b is missing"):
        check_op(layers.Huber, require=["a", "b"])
    with pytest.raises(GradientError, match="'w' is not among its differentiable inputs: a, b"):
        check_op(layers.Huber, require="w")
