from sidlab.cli import main

main()
