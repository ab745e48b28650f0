import sys

from rnncount.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
