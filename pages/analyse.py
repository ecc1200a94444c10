"""Drop films, and read what the model makes of them."""

from uqcxr.ui import shell
from uqcxr.ui.analyse.page import show_analyse

shell.open_page()
show_analyse()
