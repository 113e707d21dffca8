from tmuxguard.cli import main

main()
