from ucurve.cli import run

run()
