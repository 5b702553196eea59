from ucurve.cli import main

main()
