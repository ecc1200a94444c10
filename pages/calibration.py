"""Whether its probabilities and error rates come true."""

from uqcxr.ui import shell
from uqcxr.ui.evidence.page import show_page

shell.open_page()
show_page("Calibration")
