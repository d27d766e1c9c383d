import json
import tarfile

import pytest

from benchmarks.collecting import count_left, main
from benchmarks.real_logs import lay_out, multiply, plant_secrets
from python_vibe.errors import UserError
from tests.support.real import REPO

SAMPLES = REPO / "data/samples"


def records(folder):
    return [json.loads(line) for path in folder.rglob("*.jsonl") for line in path.read_bytes().splitlines()]


def test_an_archive_is_laid_out_as_its_folder_is(tmp_path):
    with tarfile.open(tmp_path / "logs.tar.xz", "w:xz") as archive:
        archive.add(SAMPLES, "logs")
    packed, plain = lay_out(tmp_path / "logs.tar.xz", tmp_path / "a"), lay_out(SAMPLES, tmp_path / "b")
    assert [path.read_bytes() for path in packed.claude_code] == [path.read_bytes() for path in plain.claude_code]
    assert list(packed.projects.glob("*/*.jsonl"))
    assert records(packed.others)


def test_every_planted_secret_counts_as_left_until_it_is_removed(tmp_path):
    logs = lay_out(SAMPLES, tmp_path)
    planted = plant_secrets(logs, tmp_path / "planted", seed=1)
    assert count_left(planted, records(tmp_path / "planted")) == len(planted) > 0
    assert count_left(planted, records(logs.projects)) == 0


def test_copies_share_no_record_id_and_keep_their_links(tmp_path):
    record = {"type": "user", "sessionId": "00000000-0000-4000-8000-00000000000a", "message": {"content": "x" * 10**5}}
    ids = [None, *(f"00000000-0000-4000-8000-00000000000{digit}" for digit in "12")]
    lines = (json.dumps(record | {"parentUuid": ids[index], "uuid": ids[index + 1]}) for index in (0, 1))
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    multiply(lay_out(tmp_path / "log.jsonl", tmp_path / "laid"), tmp_path / "copies", 1)
    copied = records(tmp_path / "copies")
    assert len({record["uuid"] for record in copied}) == 2 * len({record["sessionId"] for record in copied}) == 10
    assert [record["parentUuid"] for record in copied[1::2]] == [record["uuid"] for record in copied[::2]]


def test_the_benchmark_times_a_first_collect_an_idle_one_and_one_after_growth(capsys):
    assert main([str(SAMPLES), "--alone", "--runs", "1", "--only", "large", "--megabytes", "1"]) == 0
    rows = {line.split(" | ")[0]: line for line in capsys.readouterr().out.splitlines()}
    assert rows["| nothing changed"].endswith("| 0 | 0 |")
    assert rows["| one log grew"].endswith("| 0 | 1 |")


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "does not exist"), ("bad.tar.xz", "not a whole"), ("a", "no Cl")]
)
def test_missing_logs_get_one_line(tmp_path, name, cause):
    for present in ("bad.tar.xz", "a"):
        (tmp_path / present).write_text("text")
    with pytest.raises(UserError, match=cause):
        main([str(tmp_path / name)])
