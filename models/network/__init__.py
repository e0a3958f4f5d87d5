"""Classifiers that are trained by `tg.train` on mini-batches: the network, and any hand-built graph."""
