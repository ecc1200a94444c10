from uqcxr.results import Analysis, FindingResult


def finding(probability, call="uncertain", **others):
    usual = {
        "low": probability / 2,
        "high": (1 + probability) / 2,
        "members": (probability / 2, (1 + probability) / 2),
        "total": 0.3,
        "aleatoric": 0.29,
        "epistemic": 0.01,
        "peak": (0.5, 0.5),
        "negative_below": 0.02,
        "positive_above": 0.3,
        "present_share": 0.2,
        "disagreement_rank": 0.5,
    }
    return FindingResult(probability=probability, call=call, **usual | others)


def analysis(**findings):
    return Analysis(file="a.png", status="ok", bundle="made-up", findings=findings)
