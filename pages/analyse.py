"""Drop films, and read what the model makes of them."""

from uqcxr.ui import shell
from uqcxr.ui.analyse.station import show_station

shell.open_page()
shell.fill_window()
shell.analyzer()
show_station()
