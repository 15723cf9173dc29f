"""recheck.py GTRACE FOLDER decodes a fixture's captures again, and compares them. It needs no GPU and no PyTorch."""

import sys
from pathlib import Path

import fixture
from compare import compare
from gtrace import Gtrace
from report import Report


def main() -> int:
    gtrace, folder, report = Gtrace(Path(sys.argv[1]).resolve(), wait=120), Path(sys.argv[2]), Report()
    report.section = folder.name
    for name, case in fixture.read_cases(folder).items():
        with report.part(name):
            compare(report, case, gtrace.events(fixture.capture_path(folder, name)))
    return report.conclude()


if __name__ == "__main__":
    sys.exit(main())
