import json

import pytest

from tests import fuzz
from tests.fuzz import __main__ as driver


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_the_first_cases_of_each_target_find_nothing(target):
    for seed in range(60):
        fuzz.run_case(target, seed)


def test_the_driver_goes_on_after_a_finding_and_prints_each_once(monkeypatch, capsys):
    def run_case(target, seed):
        while seed == 9:
            pass
        if seed < 5:
            json.loads("{")

    monkeypatch.setattr(driver, "run_case", run_case)
    monkeypatch.setattr(driver, "CASE_SECONDS", 0.2)
    assert driver.main(["readers", "--seconds", "1", "--seed", "3"]) == 1
    out = capsys.readouterr().out
    assert [line for line in out.splitlines() if line.startswith("seed")] == ["seed 3:", "seed 9:"]
    assert out.endswith("3 failed, 2 distinct\n")
