"""Whether films are arriving and results are going out."""

from uqcxr.ui import shell
from uqcxr.ui.status import show_status

shell.open_page()
show_status()
