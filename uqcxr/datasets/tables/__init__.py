"""Reading tables as people save them, and saying in which row a fault lies."""
