"""The models of tests/course_models.py, as the users of each peer would write them.

Each module has `prepare(model, weights, feeds, dtype, **options)`, which gives a step: a function of nothing
that returns the loss and the gradients by name. The CNN draws its dropout mask, unless `mask` is fed.
PyTorch and JAX also have `prepare_adam`, whose step is a whole one of training, in float32.
"""
