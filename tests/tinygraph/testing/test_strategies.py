import numpy as np
from checker_cases import layers
from hypothesis import find, given, settings

import tinygraph as tg
from tinygraph.testing import strategies


def drawn(strategy, count=100):
    seen = []

    @settings(max_examples=count)
    @given(strategy)
    def collect(value):
        seen.append(value)

    collect()
    return seen


@settings(max_examples=20)
@given(strategies.examples(tg.Softmax, axis=-1))
def test_a_property_of_ones_own(example):
    out = example.op.forward(*example.inputs)
    assert out.shape == example.upstream.shape
    np.testing.assert_allclose(out.sum(-1), 1)


def test_the_kernel_slides_in_many_shapes():
    shapes = drawn(strategies.input_shapes(layers.Conv2d, stride=2))
    slides = [any(k[axis] > 1 and x[axis] >= k[axis] + 2 for axis in (2, 3)) for x, k in shapes]
    assert np.mean(slides) > 0.5


def test_indices_have_repeats_and_both_ends():
    arrays = drawn(strategies.arrays((4,), tg.Indices(50_000)), 30)
    assert {each.dtype.kind for each in arrays} == {"i"}
    assert (np.min(arrays), np.max(arrays)) == (0, 49_999)
    assert any(1 < len(set(each)) < 4 for each in arrays)


def test_arrays_stay_in_their_domain_and_shrink():
    assert all(each.min() >= 2 and each.max() <= 3 for each in drawn(strategies.arrays((5, 4), (2, 3)), 30))
    assert all((each == each.T).all() for each in drawn(strategies.arrays((3, 3), lambda m: m + m.T), 10))
    assert find(strategies.arrays((2,)), lambda x: x.min() < 0).tolist() == [-3, -4]


def test_options_are_varied_unless_fixed():
    options = drawn(strategies.options(tg.BatchNorm, eps=0.5), 30)
    assert {each["eps"] for each in options} == {0.5}
    assert {each.get("training", False) for each in options} == {False, True}


def test_an_option_with_the_name_of_an_array_method_is_varied():
    class Capped(tg.Op):
        max = 1.0

        def forward(self, x):
            return np.minimum(x, self.max)

    assert {each.get("max", 1.0) for each in drawn(strategies.options(Capped), 30)} == {0.6, 1.0, 2.5}
