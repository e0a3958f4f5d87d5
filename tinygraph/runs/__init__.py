"""What goes into a run and what comes out of it.

naming, feeds   The nodes' names, the checks on what is fed by them, and gradients by them.
results         Jacobians and traces.
faults          Where a run's first NaN arose, and where its gradients stop.
weights         Saved Parameters, and checkpoints.
"""
