"""One case at a time: the film, the model's answer and the reader's verdict."""

from uqcxr.ui import shell
from uqcxr.ui.reading.room import show_room

shell.open_page()
shell.fill_window()
show_room()
