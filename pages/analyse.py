from uqcxr.ui import shell

shell.open_page()
