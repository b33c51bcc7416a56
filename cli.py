"""Run the command line from a checkout: `python cli.py ...` is `stgnn ...`."""

from stgnn.cli import main

if __name__ == "__main__":
    main()
