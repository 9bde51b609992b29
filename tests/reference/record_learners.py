"""Records what scikit-learn's classifiers predict, as learners.hpp, so that the tests do not need it.

Run it as record.py is run. tests/host/learners.cpp makes the same rows.
"""

from pathlib import Path

import numpy as np
import sklearn
from record import literal, noise
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

TRAINING, ASKED, WIDTH, CLASSES = 300, 12, 5, 4


def main():
    rows = TRAINING + ASKED
    labels = np.arange(rows) % 7 % CLASSES
    features = noise("learners", rows * WIDTH).numpy().reshape(rows, WIDTH) + 1
    features[np.arange(rows), labels] += 1
    x, y, asked = features[:TRAINING], labels[:TRAINING], features[TRAINING:]

    def svm(**settings):
        machines = OneVsRestClassifier(SVC(tol=1e-6, **settings)).fit(x, y)
        return CalibratedClassifierCV(FrozenEstimator(machines), method="sigmoid")

    # Of equal cuts, scikit-learn's tree takes one at random. These trees have none that matters.
    for settings in ({"min_samples_split": 40}, {"max_depth": 3}):
        trees = [DecisionTreeClassifier(random_state=seed, **settings).fit(x, y) for seed in range(20)]
        assert all((tree.predict_proba(asked) == trees[0].predict_proba(asked)).all() for tree in trees)

    models = {
        "tree_split_40": DecisionTreeClassifier(min_samples_split=40),
        "tree_depth_3": DecisionTreeClassifier(max_depth=3),
        "neighbours_7": KNeighborsClassifier(7),
        "svm_default": svm(C=1, gamma=1 / x.var(axis=0).sum()),
        "svm_c_10_gamma_01": svm(C=10, gamma=0.1),
        "logistic_c_03": LogisticRegression(C=0.3, tol=1e-10, max_iter=1000),
        "bayes_alpha_2": MultinomialNB(alpha=2),
    }
    lines = [f"// Written by record_learners.py, from scikit-learn {sklearn.__version__}."]
    lines += ["#pragma once", "", "#include <vector>", "", "namespace lt::test::recorded {", ""]
    for name, model in models.items():
        values = model.fit(x, y).predict_proba(asked).round(6).ravel()
        lines.append(f"inline const std::vector<double> {name}{literal(values)};\n")
    lines.append("}  // namespace lt::test::recorded\n")
    Path(__file__).with_name("learners.hpp").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
