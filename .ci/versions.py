"""Prints versions that pyproject.toml declares: `oldest` or `newest` for a Python, or `minimums` for pip."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = project["dependencies"] + [
    r for extra in project["optional-dependencies"].values() for r in extra
]
pythons = [line.rpartition(" ")[2] for line in project["classifiers"] if ":: Python :: 3." in line]
answers = {
    "oldest": project["requires-python"].removeprefix(">="),
    "newest": max(pythons, key=lambda version: int(version.partition(".")[2])),
    "minimums": "\n".join(line.replace(">=", "==") for line in requirements if ">=" in line),
}
print(answers[sys.argv[1]])
