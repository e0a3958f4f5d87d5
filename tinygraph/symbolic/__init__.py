"""The ops' own rules, run on nodes instead of arrays.

symbols, tracing, trials   From a method to the nodes that it builds, and a test of those on numbers.
calls                      A method that can't be traced, as one op.
builder                    What the passes call, when they run on nodes.
gradients                  `tg.grad`.
primitives                 A plan as a graph of the simplest ops, which `compile` and `.numpy()` start from.
listing, export, copying   From that graph to Python source.
"""
