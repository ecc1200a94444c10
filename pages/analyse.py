"""Drop films, and read what the model makes of them."""

from uqcxr.ui import shell
from uqcxr.ui.analyse.station import drop_zone, open_desk, show_station

shell.open_page()
desk = open_desk(shell.analyzer())
shell.fill_window()
drop_zone(desk)
show_station(desk)
