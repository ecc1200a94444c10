"""The cases that wait to be read, and the way in for new films."""

from uqcxr.ui import shell
from uqcxr.ui.reading.board import show_board

shell.open_page()
shell.fill_window()
show_board()
