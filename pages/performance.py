"""How well the model finds each finding."""

from uqcxr.ui import shell
from uqcxr.ui.evidence.page import show_page

shell.open_page()
show_page("Performance")
