"""Runs a graph of primitives as machine code, made by Numba from the ops' own rules.

views              Arrays that have strides but no memory yet.
lowering           What each primitive does with views.
scheduling         Which elementwise ops share a loop.
loops, products    A loop's source, and the cheapest way to compute a product.
contraction        The kernel for products that BLAS doesn't suit.
program            A graph's steps at one set of sizes, and the table of their calls.
runtime            The compiled function that runs the table.
scalars, cache     What kernels are written in, and where compiled ones are kept.
support            Whether this process can run kernels.

Numba is imported only to compile a kernel that isn't in the cache.
"""
