"""One case at a time: the film, the model's answer and the reader's verdict."""

from uqcxr.ui import shell
from uqcxr.ui.reading.pages import show_reading

shell.open_page()
show_reading()
