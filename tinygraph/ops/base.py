"""What every op is made of, a user's as much as a built-in one."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from numpy.typing import ArrayLike

from ..arrays import Array
from ..nodes import Constant, Node
from ..shapes import Shape, ShapeError, broadcast, format_shape, match_signature

Method = TypeVar("Method", bound=Callable[..., Array])


def formula(text: str | None = None, *, symbol: str | None = None) -> Callable[[Method], Method]:
    """Say how `explain` writes a method whose code is more careful than the textbook. It computes nothing.

    `text` is NumPy in the method's own arguments. A `symbol` on `forward` names the function, as in σ(x).
    """

    def declare(method: Method) -> Method:
        vars(method).update(formula=text, symbol=symbol)
        return method

    return declare


class Op(Node):
    """A node that is computed from other nodes.

    Write `forward(self, a, b)`, and for each input a rule `backward_a(self, grad, out, a, b)`. The rule turns
    `grad`, which is ∂L/∂out, into ∂L/∂a. An input with no rule is not differentiable. Options are class
    attributes, which keywords set: `Sum(x, axis=0)`.
    """

    signature: ClassVar[str] = "elementwise"
    """The shapes that it takes and gives, as in "(n),(m)->(n,m)", with "|" between alternatives."""

    domain: ClassVar[dict[str, tuple[float, float]]] = {}
    """Where the checker draws each input, ends included. The default is ±1000."""

    forward: Callable[..., Array]
    input_names: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "forward"):
            parameters = inspect.signature(cls.forward).parameters.values()
            names = [
                each.name
                for each in parameters
                if each.kind <= each.POSITIONAL_OR_KEYWORD and each.name != "prepared"
            ]
            is_static = isinstance(inspect.getattr_static(cls, "forward"), staticmethod)
            cls.input_names = tuple(names if is_static else names[1:])

    def __init__(self, *inputs: Node | ArrayLike, name: str | None = None, **options: Any) -> None:
        if name is not None:
            self.named(name)
        if not self.input_names:
            raise TypeError(f"{self} needs a forward method that names its inputs: forward(self, x)")
        if len(inputs) != len(self.input_names):
            raise TypeError(
                f"{self} takes the inputs ({', '.join(self.input_names)}) but got {len(inputs)}; "
                "options and the name go by keyword"
            )
        for option, value in options.items():
            if not hasattr(type(self), option) or hasattr(Op, option):
                raise TypeError(f"{self} has no option {option!r}; an op's options are its class attributes")
            setattr(self, option, value)
        self.options = options
        self.inputs = tuple(each if isinstance(each, Node) else Constant(each) for each in inputs)
        self.shape = self.shape_from([each.shape for each in self.inputs])

    def infer_shape(self, *shapes: Shape) -> Shape:
        """The output's shape. Override it where no signature will do, and raise ShapeError on a misfit."""
        return (
            broadcast(shapes) if self.signature == "elementwise" else match_signature(self.signature, shapes)
        )

    def shape_from(self, shapes: list[Shape]) -> Shape:
        """`infer_shape`, with the op and the shapes named in its error."""
        try:
            return tuple(self.infer_shape(*shapes))
        except ShapeError as error:
            raise ShapeError(
                f"{self} can't take {' and '.join(map(format_shape, shapes))}: {error}"
            ) from None

    def computed_as(self) -> "Op":
        """The op that does this one's arithmetic: itself, except for a loss that works from the scores."""
        return self
