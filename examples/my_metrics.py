"""A Python metric, used by custom-function.yaml."""

import pandas as pd
from sklearn.metrics import roc_auc_score


def top_auc(frame: pd.DataFrame, share: float = 0.1, label: str = "label") -> float:
    """The AUC among the labelled rows with the highest scores."""
    labelled = frame.dropna(subset=[label, "score"])
    top = labelled[labelled["score"] >= labelled["score"].quantile(1 - share)]
    return float(roc_auc_score(top[label], top["score"]))
