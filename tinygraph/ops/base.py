"""What every op is made of, a user's as much as a built-in one."""

import copy
import inspect
from abc import ABCMeta
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, TypeGuard

from numpy.typing import ArrayLike

from ..arrays import Function
from ..domains import Domain, Indices
from ..nodes import Constant, Node, SizeValue, Statistic
from ..shapes import Shape, ShapeError, broadcast, format_shape
from ..signatures import match_signature, output_shape
from ..sizes import NamedSize, as_size, evaluate_all, has_named_size


def formula(text: str | None = None, *, symbol: str | None = None) -> Callable[[Function], Function]:
    """Say how `explain` writes a method whose code is more careful than the textbook. It computes nothing.

    `text` is NumPy in the method's own arguments. A `symbol` on `forward` names the function, as in σ(x).
    """

    def declare(method: Function) -> Function:
        vars(method).update(formula=text, symbol=symbol)
        return method

    return declare


class OpType(ABCMeta):
    """Counts changes to ops, such as a replaced rule, so that graphs know when to plan again."""

    revision = 0

    def __setattr__(cls, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if not name.startswith("__"):  # such as the note that `copy` leaves on a class
            OpType.revision += 1

    def __delattr__(cls, name: str) -> None:
        super().__delattr__(name)
        OpType.revision += 1


class Op(Node, metaclass=OpType):
    """A node that is computed from other nodes.

    Write `forward(self, a, b)`, and for each input a rule `backward_a(self, grad, out, a, b)`. The rule turns
    `grad`, which is ∂L/∂out, into ∂L/∂a. An input with no rule is not differentiable. For
    `forward(self, *xs)`, the one rule `backward_xs` returns a list.

    Options are class attributes, set by keyword: `Sum(x, axis=0)`.
    """

    signature: ClassVar[str] = "elementwise"
    """The shapes that it takes and gives, as in "(n),(m)->(n,m)", with "|" between alternatives."""

    domain: ClassVar[dict[str, Domain]] = {}
    """What each input holds: (low, high), Indices, or a function of drawn arrays. By default ±1000."""

    sparse_inputs: Any = ()
    """The names of the inputs that may be SciPy sparse matrices."""

    # Three promises about the code. A subclass doesn't inherit them, and a replaced method voids them.
    traceable: Any = False
    """The methods depend only on their arguments and options, so `compile` may trace them on symbols."""

    rowwise: Any = False
    """Row i of the output depends only on row i of the inputs, so large data may run in blocks of rows."""

    merge_rows: ClassVar[Literal["sum", "mean"] | None] = None
    """For an op that reduces all rows to a scalar: how the results for blocks of rows combine."""

    forward: Callable[..., Any]
    input_names: ClassVar[tuple[str, ...]] = ()
    is_variadic: ClassVar[bool] = False
    """Whether the last of the `input_names` takes any number of inputs."""

    _methods: ClassVar[dict[str, Any]] = {}
    options: dict[str, Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for promise in ("traceable", "rowwise", "merge_rows"):
            if promise not in vars(cls):
                setattr(cls, promise, getattr(Op, promise))
        own = {name: getattr(cls, name, None) for name in dir(cls) if not hasattr(Op, name)}
        cls._methods = {name: member for name, member in own.items() if inspect.isfunction(member)}
        if hasattr(cls, "forward"):
            parameters = inspect.signature(cls.forward).parameters.values()
            positional = [each for each in parameters if each.kind <= each.VAR_POSITIONAL]
            if not isinstance(inspect.getattr_static(cls, "forward"), staticmethod):
                del positional[:1]  # self
            cls.input_names = tuple(each.name for each in positional)
            cls.is_variadic = any(each.kind == each.VAR_POSITIONAL for each in positional)

    def __init__(self, *inputs: Node | ArrayLike, name: str | None = None, **options: Any) -> None:
        if name is not None:
            self.named(name)
        if not self.input_names:
            raise TypeError(f"{self} needs a forward method that names its inputs: forward(self, x)")
        if self.is_variadic and len(inputs) == 1 and _is_list_of_nodes(inputs[0]):
            inputs = tuple(inputs[0])  # as NumPy takes them: Concat([a, b])
        fewest = len(self.input_names)
        if self.is_variadic:
            fewest = max(1, fewest - 1)
        if len(inputs) < fewest or (len(inputs) > fewest and not self.is_variadic):
            raise TypeError(
                f"{self} takes the inputs ({', '.join(self.input_names)}) but got {len(inputs)}; "
                "options and the name go by keyword"
            )
        for option in options:
            if not hasattr(type(self), option) or hasattr(Op, option):
                known = ", ".join(self.option_names()) or "none, since they are its class attributes"
                raise TypeError(f"{self} has no option {option!r}; its options: {known}")
        vars(self).update(options, options=options, inputs=tuple(map(as_node, inputs)))
        vars(self)["shape"] = self.shape_from([each.shape for each in self.inputs])

    @classmethod
    def option_names(cls) -> list[str]:
        """Its own class attributes that are plain values, in the order of their definition."""
        names = dict.fromkeys(name for base in reversed(cls.__mro__) for name in vars(base))
        own = [name for name in names if not name.startswith("_") and not hasattr(Op, name)]
        return [name for name in own if not hasattr(inspect.getattr_static(cls, name), "__get__")]

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if callable(value) or type(self).traceable:  # other ops may keep state, which no plan depends on
            OpType.revision += 1

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        OpType.revision += 1

    def infer_shape(self, *shapes: Shape) -> Shape:
        """The output's shape. Override it where no signature will do, and raise ShapeError on a mismatch."""
        if self.signature != "elementwise":
            return output_shape(self.signature, shapes, self)
        has_vector = any(len(shape) == 1 and shape != (1,) for shape in shapes)
        has_column = any(len(shape) == 2 and shape[0] != 1 and shape[1] == 1 for shape in shapes)
        has_matrix = any(len(shape) > 1 and 1 not in shape[-2:] for shape in shapes)
        if has_vector and has_column and not has_matrix:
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

    def computed_as(self) -> "Op":
        """A fused op that may do the arithmetic of this op and of those before it. By default, itself."""
        return self

    def in_training(self) -> "Op":
        """The op that takes this one's place in `Graph.in_training`. By default, itself."""
        return self

    def statistic_updates(self) -> dict[Statistic, Node]:
        """For each running statistic of this op, the node that gives its value after a training step."""
        return {}

    def sums_to_one(self) -> dict[Node, tuple[int, ...]]:
        """The inputs that `explain` may assume to sum to 1, each with the axes of that sum."""
        return {}

    def input_name(self, position: int) -> str:
        """The name of the input at `position`. Its rule is `backward_<name>`."""
        return self.input_names[min(position, len(self.input_names) - 1)]

    def domain_of(self, position: int) -> Domain | None:
        """The domain of an input. The count of Indices is given in terms of this node's own sizes."""
        domain = self.domain.get(self.input_name(position))
        if not (isinstance(domain, Indices) and isinstance(domain.count, str)):
            return domain
        sizes: dict[str, Any] = {}
        if self.signature != "elementwise":
            _, sizes = match_signature(self.signature, [each.shape for each in self.inputs])
        count = sizes.get(domain.count, getattr(self, domain.count, None))
        if count is None:
            raise ShapeError(f"{self} has the domain {domain}, but no such size in its signature or options")
        return Indices(count)

    @property
    def is_modified(self) -> bool:
        """Whether a method was replaced after the class was defined, on the class or on this node."""
        cls = type(self)
        for name, original in cls._methods.items():
            if name in vars(self) or getattr(cls, name, None) is not original:
                return True
        return False

    def with_inputs(self, inputs: Sequence[Node], **options: Any) -> Self:
        """A copy with the same name, on other inputs of the same shapes, and with these options changed."""
        other = copy.copy(self)
        vars(other).update(options, options=self.options | options, inputs=tuple(inputs))
        return other

    def at_sizes(self, sizes: Mapping[str, int]) -> Self:
        """The op as it runs: a copy with numbers for the named sizes in its options, if there are any."""
        named = {name: value for name, value in self.options.items() if has_named_size(value)}
        if not named:
            return self
        return self.with_inputs(self.inputs, **{name: evaluate_all(x, sizes) for name, x in named.items()})


def _is_list_of_nodes(value: Any) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, list | tuple) and any(isinstance(each, Node) for each in value)


def as_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    return SizeValue(value) if isinstance(value, NamedSize) else Constant(value)
