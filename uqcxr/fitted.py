"""All that is fitted on val."""

from pydantic import BaseModel


class Fitted(BaseModel):
    """Calibration, thresholds and triage."""
