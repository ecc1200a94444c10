from uqcxr.cli import main

main()
