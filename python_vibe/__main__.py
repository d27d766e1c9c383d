import os
import sys

if __name__ == "__main__":
    # `python -m` searches the working folder first, where a project's files could stand in for our libraries.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    from python_vibe.cli import main

    sys.exit(main())
