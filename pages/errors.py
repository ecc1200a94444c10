"""Where the model goes wrong, down to the single film."""

from uqcxr.ui import shell
from uqcxr.ui.evidence.films import show_films
from uqcxr.ui.evidence.page import show_page

shell.open_page()
show_page("Errors", show_films)
