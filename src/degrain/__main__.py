"""Runs the command as `python -m degrain`."""

from degrain.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
