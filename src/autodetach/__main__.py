"""`python -m autodetach`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the current folder first on the path, where a user's own `random.py` or `json.py`
    # would be imported, and so run, in place of the library's.
    if sys.path and sys.path[0] == os.getcwd() and not sys.flags.safe_path:
        del sys.path[0]

    from autodetach.cli import main

    main()
