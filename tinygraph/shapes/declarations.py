"""What an op's class says about itself: its inputs, options, shapes and domains, and its promises."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from ..common.links import Linked
from ..common.spelling import ArrayMethods
from .fitting import Shape, ShapeError, broadcast, format_shape, is_vector_against_column
from .signatures import match_signature, output_shape
from .sizes import Size, as_size, has_named_size

PROMISES = ("traceable", "rowwise", "merge_rows")
_PLACE_IN_GRAPH = ("options", "shape", "made_in", "_name")


@dataclass(frozen=True)
class Indices:
    """Whole numbers from 0 to `count` − 1. The op receives them as integers, and they get no gradient.

    `count` is a number, a name in the op's signature, or the name of one of its options.
    """

    count: Size

    def contains(self, x: Any) -> Any:
        in_range = (x >= 0) & (x < self.count)
        return in_range if x.dtype.kind == "i" else in_range & (np.floor(x) == x)

    def describe(self, name: str, op: object) -> str:
        return f"the indices '{name}' of {op} must be whole numbers from 0 to {int(self.count) - 1}"


Domain = Indices | tuple[float, float] | Callable[[Any], Any]  # a run enforces Indices


class Declarations(Linked):
    signature: ClassVar[str] = "elementwise"
    """The shapes that it takes and gives, as in "(n),(m)->(n,m)", with "|" between alternatives."""

    domain: ClassVar[dict[str, Domain]] = {}
    """What each input holds: (low, high), Indices, or a function of drawn arrays. By default ±1000."""

    constant_inputs: Any = ()
    """The names of the inputs that count as constants, so that no gradient flows to them."""

    sparse_inputs: Any = ()
    """The names of the inputs that may be SciPy sparse matrices."""

    keeps_sparse = False  # whether its output is then sparse too

    # Three promises about the code. A user's subclass doesn't inherit them, and a replaced method voids them.
    traceable: Any = False
    """The methods depend only on their arguments and options, so `compile` may trace them on symbols."""

    rowwise: Any = False
    """Row i of the output depends only on row i of the inputs, so large data may run in blocks of rows."""

    merge_rows: ClassVar[Literal["sum", "mean"] | None] = None
    """For an op that reduces all rows to a scalar: how the results for blocks of rows combine."""

    forward: Callable[..., Any]
    options: dict[str, Any]
    input_names: ClassVar[tuple[str, ...]] = ()
    is_variadic: ClassVar[bool] = False
    """Whether the last of the `input_names` takes any number of inputs."""

    method_codes: ClassVar[dict[str, Any]] = {}  # as the class was defined
    member_names: ClassVar[tuple[str, ...]] = ()  # its methods and its options
    edits_anywhere: ClassVar[int] = 0
    edit_count = 0  # how often something that a plan depends on was set on this node

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        is_built_in = cls.__module__.startswith("tinygraph.ops.")  # they are written as families, and inherit
        for promise in PROMISES:
            if not (promise in vars(cls) or is_built_in):
                setattr(cls, promise, getattr(Declarations, promise))
        members = {name: getattr(cls, name, None) for name in dir(cls) if _is_own(cls, name)}
        cls.method_codes = {name: each.__code__ for name, each in members.items() if inspect.isfunction(each)}
        cls.member_names = (*cls.method_codes, *cls.option_names())
        if hasattr(cls, "forward"):
            parameters = inspect.signature(cls.forward).parameters.values()
            positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
            if not isinstance(inspect.getattr_static(cls, "forward"), staticmethod):
                del positional[:1]  # self
            cls.input_names = tuple(each.name for each in positional)
            cls.is_variadic = any(each.kind == each.VAR_POSITIONAL for each in positional)

    def checked_arguments(self, inputs: Sequence[Any], options: Mapping[str, Any]) -> Sequence[Any]:
        """The inputs that an op was given, or a TypeError if they or its options don't fit its class."""
        if not self.input_names:
            raise TypeError(f"{self} needs a forward method that names its inputs: forward(self, x)")
        fewest = len(self.input_names)
        if self.is_variadic:
            fewest = max(1, fewest - 1)
            is_list = len(inputs) == 1 and isinstance(inputs[0], list | tuple)
            if is_list and any(isinstance(each, Linked) for each in inputs[0]):
                inputs = inputs[0]  # as NumPy takes them: Concat([a, b])
        if len(inputs) < fewest or (len(inputs) > fewest and not self.is_variadic):
            raise TypeError(
                f"{self} takes the inputs ({', '.join(self.input_names)}) but got {len(inputs)}; "
                "options and the name go by keyword"
            )
        for option in options:
            if not _is_own(type(self), option):
                known = ", ".join(self.option_names()) or "none, since they are its class attributes"
                raise TypeError(f"{self} has no option {option!r}; its options: {known}")
        return inputs

    @classmethod
    def option_names(cls) -> list[str]:
        """Its own class attributes that are plain values, in the order of their definition."""
        bases = [base for base in reversed(cls.__mro__) if base not in _op_class(cls).__mro__]
        names = dict.fromkeys(name for base in bases for name in vars(base))
        own = [name for name in names if not name.startswith("_") and _is_own(cls, name)]
        return [name for name in own if not hasattr(inspect.getattr_static(cls, name), "__get__")]

    def options_with_sizes(self) -> list[str]:
        return [name for name, value in self.options.items() if has_named_size(value)]

    def input_name(self, position: int) -> str:
        """The name of the input at `position`. Its rule is `backward_<name>`."""
        return self.input_names[min(position, len(self.input_names) - 1)]

    def gives_list(self, method: str) -> bool:
        """Whether this is the rule for `*xs`."""
        return self.is_variadic and method == f"backward_{self.input_names[-1]}"

    def is_differentiable_in(self, name: str) -> bool:
        """No gradient flows to indices, or to the inputs that count as constants."""
        return name not in self.constant_inputs and not isinstance(self.domain.get(name), Indices)

    def differentiable_inputs(self) -> dict[str, list[Any]]:
        """The nodes that a gradient flows on to, by the name of their input."""
        by_name: dict[str, list[Any]] = {}
        for position, source in enumerate(self.inputs):
            if self.is_differentiable_in(name := self.input_name(position)):
                by_name.setdefault(name, []).append(source)
        return by_name

    def domain_of(self, position: int) -> Domain | None:
        """The domain of an input. The count of Indices is given in terms of this node's own sizes."""
        domain = self.domain.get(self.input_name(position))
        if not (isinstance(domain, Indices) and isinstance(domain.count, str)):
            return domain
        sizes: dict[str, Any] = {}
        if self.signature != "elementwise":
            _, sizes = match_signature(self.signature, [each.shape for each in self.inputs])
        count = sizes.get(domain.count, getattr(self, domain.count, None))
        if count is None or callable(count):
            raise ShapeError(f"{self} has the domain {domain}, but no such size in its signature or options")
        return Indices(count)

    def infer_shape(self, *shapes: Shape) -> Shape:
        """The output's shape. Override it where no signature will do, and raise ShapeError on a mismatch."""
        if self.signature != "elementwise":
            return output_shape(self.signature, shapes, self)
        if len(set(shapes)) == 1:
            return shapes[0]
        if is_vector_against_column(shapes):
            raise ShapeError("a vector against a column would make a matrix; reshape one of them")
        return broadcast(shapes)

    def shape_from(self, shapes: list[Shape]) -> Shape:
        """`infer_shape`, with the op and the shapes named in its error."""
        try:
            shape = tuple(map(as_size, self.infer_shape(*shapes)))
            if any(size < 1 for size in shape):
                raise ShapeError(f"the output would be empty, with shape {format_shape(shape)}")
        except ShapeError as error:
            listed = " and ".join(map(format_shape, shapes))
            raise ShapeError(f"{self} can't take {listed}: {error}") from None
        return shape

    def move_statistics(self, latest: dict[Any, Any]) -> None:
        """Give `latest`, for each running statistic of this op, the node of its value after a step."""

    def sums_to_one(self) -> dict[Any, tuple[int, ...]]:
        """The inputs that `explain` may assume to sum to 1, each with the axes of that sum."""
        return {}

    @property
    def is_modified(self) -> bool:
        """Whether a method was replaced after the class was defined, on the class or on this node."""
        cls = type(self)
        return any(
            name in vars(self) or getattr(getattr(cls, name, None), "__code__", None) is not code
            for name, code in cls.method_codes.items()
        )

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if callable(value) or type(self).traceable:  # other ops may keep state, which no plan depends on
            self._count_edit()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._count_edit()

    def _count_edit(self) -> None:
        vars(self)["edit_count"] = self.edit_count + 1
        Declarations.edits_anywhere += 1


def own_state(op: Declarations) -> dict[str, Any]:
    """Its options and whatever else it holds, apart from its place in a graph."""
    return {name: value for name, value in vars(op).items() if name not in _PLACE_IN_GRAPH}


def op_key(op: Declarations) -> tuple[Any, ...]:
    """What is equal for two ops that do the same to the same shapes."""
    cls = type(op)
    state = [
        (name, _as_key(value)) for name, value in own_state(op).items() if value is not getattr(cls, name, op)
    ]
    return (cls, vars(op)["shape"], *[each.shape for each in op.inputs], *state)


def _as_key(value: object) -> object:
    """Plain values are alike if they are equal, and anything else only if it is the same object."""
    if type(value) is slice:
        return slice, _as_key((value.start, value.stop, value.step))
    if type(value) is tuple:
        return tuple(map(_as_key, value))
    return (type(value), value) if isinstance(value, int | str | Indices) else id(value)


def _op_class(cls: type) -> type:
    return cls.__mro__[cls.__mro__.index(Declarations) - 1]


def _is_own(cls: type, name: str) -> bool:
    """Whether the op's author defined it. That may hide only an array's methods, such as `max`."""
    if name in vars(ArrayMethods) and not name.startswith("_"):
        return getattr(cls, name) is not vars(ArrayMethods)[name]
    return hasattr(cls, name) and not hasattr(_op_class(cls), name)
