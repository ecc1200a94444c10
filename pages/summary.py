"""How the site's readers and the model agree, and whether the flag rate drifts."""

from uqcxr.ui import shell
from uqcxr.ui.reading.summary import show_summary

shell.open_page()
show_summary()
