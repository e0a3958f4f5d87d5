"""Naive Bayes: P(class | row) ∝ P(class) · Π P(feature | class). The models differ in P(feature | class)."""
