"""The paper's own metrics, from its Tables II to IV. They are of other weights on other films."""

CAVEAT = (
    "The paper's metrics are of its own ensemble, trained on all of NIH and tested on another "
    "split: no fair comparison."
)
AUROC = {
    "Atelectasis": 0.8215,
    "Cardiomegaly": 0.9405,
    "Effusion": 0.9059,
    "Infiltration": 0.7078,
    "Mass": 0.9126,
    "Nodule": 0.7862,
    "Pneumonia": 0.7193,
    "Pneumothorax": 0.8908,
    "Consolidation": 0.7834,
    "Edema": 0.8976,
    "Emphysema": 0.9705,
    "Fibrosis": 0.8448,
    "Pleural_Thickening": 0.8073,
    "Hernia": 0.9937,
}
MACRO = {"auroc": 0.8559, "f1": 0.3857, "brier": 0.0478, "nll": 0.1916, "ece": 0.0728}
