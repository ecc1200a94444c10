"""What its uncertainty is made of, and what that is good for."""

from uqcxr.ui import shell
from uqcxr.ui.evidence.page import show_page

shell.open_page()
show_page("Uncertainty")
