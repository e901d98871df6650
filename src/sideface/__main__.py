"""python -m sideface"""

from sideface.cli import main

main()
