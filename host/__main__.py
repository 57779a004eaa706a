from edgehost.cli import main

main()
