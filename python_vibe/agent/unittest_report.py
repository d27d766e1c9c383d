"""Run test files with unittest and write JUnit XML: `python unittest_report.py REPORT FILE...`.

The project's own interpreter runs this file by itself, so it uses only the standard library.
"""

import os
import re
import sys
import traceback
import unittest
from importlib import import_module
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

_NOT_XML = re.compile("[^\t\n -\ud7ff\ue000-\ufffd]")


def main(report: str, *paths: str) -> bool:
    root, suite, started = Element("testsuite"), unittest.TestSuite(), []

    def record(name: str, outcome: str = "", text: str = "") -> None:
        owner, _, name = name.rpartition(".")
        case = SubElement(root, "testcase", classname=owner, name=name)
        if outcome:
            SubElement(case, outcome).text = _NOT_XML.sub("?", text)

    def name_of(test: Any) -> str:
        # A subtest counts for its test, and a failed set-up, "setUpClass (module.Class)", for its class.
        return str(getattr(test, "test_case", test).id()).rpartition(" (")[2].rstrip(")")

    class Result(unittest.TextTestResult):
        def startTest(self, test: unittest.TestCase) -> None:
            started.append(name_of(test))
            super().startTest(test)

    loaded = True
    for path in paths:
        module = os.path.splitext(path)[0].replace("/", ".")
        # As under `unittest discover`, a file in a plain folder may import its neighbours.
        sys.path.append(os.path.abspath(os.path.dirname(path)))
        try:
            suite.addTest(unittest.defaultTestLoader.loadTestsFromModule(import_module(module)))
        except unittest.SkipTest as reason:
            record(module, "skipped", str(reason))
        except (Exception, SystemExit):
            traceback.print_exc()
            record(module, "error", traceback.format_exc())
            loaded = False
    result = unittest.TextTestRunner(resultclass=Result).run(suite)  # type: ignore[arg-type]
    failed = [*result.failures, *result.errors, *((test, "Unexpected success") for test in result.unexpectedSuccesses)]
    others = {name_of(test): ("skipped", text) for test, text in [*result.skipped, *result.expectedFailures]}
    others.update({name_of(test): ("failure", text) for test, text in reversed(failed)})
    for name in dict.fromkeys([*started, *others]):
        record(name, *others.get(name, ()))
    ElementTree(root).write(report, encoding="utf-8")
    return loaded and not failed


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
