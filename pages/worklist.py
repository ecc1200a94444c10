"""The cases that wait to be read, and the way in for new films."""

from uqcxr.ui import shell
from uqcxr.ui.reading.pages import show_worklist

shell.open_page()
show_worklist()
