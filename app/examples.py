"""The two examples of the demo and the web app: breast tumours, and four emails."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import Pipeline, make_pipeline

from tinygraph.models import LogisticRegression, MultinomialNB, TableEncoder

from .dataset.splitting import hold_out
from .learning.evaluation import Evaluation
from .notes import Notes

POSITIVE = "malignant"
LEARNING_RATE, EPOCHS = 0.1, 500

EMAILS = {
    "mua ngay giảm giá": "spam",
    "giảm giá đặc biệt hôm nay": "spam",
    "hôm nay trời đẹp quá": "ham",
    "hôm nay đi chơi không": "ham",
}
NEW_EMAIL = "hôm nay giảm giá"
SPAM_CAPTION = "This example learnt from just four emails, and knows only their words."


class Tumours:
    """The Wisconsin breast cancer data, with its rows numbered from 1 and split 80/20 by `seed`."""

    def __init__(self, seed: int = 0) -> None:
        data = load_breast_cancer()
        self.X = pd.DataFrame(data.data, np.arange(1, len(data.data) + 1), data.feature_names.tolist())
        # By name, "malignant" sorts last and so is class 1. scikit-learn's numbers make it class 0.
        self.y = pd.Series(data.target_names[data.target], self.X.index)
        self.held_out = hold_out(self.y, seed, np.arange(len(self.y)), Notes())
        self.X_train, self.y_train = self.X[~self.held_out], self.y[~self.held_out]

    def fit(self, estimator: Any) -> Pipeline:
        """Standardise with the training rows, and train on them."""
        encoder = TableEncoder(dict.fromkeys(self.X, "number"), target="diagnosis")
        return make_pipeline(encoder, estimator).fit(self.X_train, self.y_train)

    def descend(self, learning_rate: float = LEARNING_RATE) -> Pipeline:
        """Textbook logistic regression: gradient descent from zero, with no penalty."""
        model = LogisticRegression(solver="gd", C=np.inf, learning_rate=learning_rate, max_iter=EPOCHS)
        return self.fit(model)

    def evaluate(self, model: Pipeline) -> Evaluation:
        return Evaluation(model, self.X[self.held_out], self.y[self.held_out], self.y_train, POSITIVE)

    def feeds(self, model: Pipeline) -> dict[str, Any]:
        """The training rows, as the model's graph takes them."""
        return {"X": model[0].transform(self.X_train), "y": (self.y_train == POSITIVE).to_numpy(float)}


def is_spam_example(model: Pipeline) -> bool:
    """Also true once it has been saved and loaded, as in an exported Space."""
    return bool(model[0].examples_[1:] == [{"email": email} for email in EMAILS])


def spam_filter() -> Pipeline:
    """Multinomial naive Bayes on the four emails."""
    encoder = TableEncoder({"email": "text"}, encoding="plain", target="kind")
    model = make_pipeline(encoder, MultinomialNB()).fit(list(EMAILS), list(EMAILS.values()))
    encoder.examples_ = [{"email": email} for email in (NEW_EMAIL, *EMAILS)]  # nobody's real mail
    encoder.example_classes_ = []
    return model
