import os
import sys

if __name__ == "__main__":
    # `python -m` searches the current folder first, where a user's random.py would hide the standard library's.
    sys.path.sort(key=lambda folder: folder == os.getcwd())

    from rnncount.cli.main import main

    sys.exit(main())
