"""Datasets and traces: what goes up, and what stops it."""

import codecs
import json

import pytest

from python_vibe.formats.trace import Message, Trace, write_traces
from tests.support.cli import TOKEN as SECRET
from tests.support.publishing import publish
from tests.support.runs import chat, write_rows


def traces(path, text="Fix the tests"):
    write_traces(path, [Trace(id="1", source="codex", messages=[Message("user", text)])])
    return path


def test_a_dataset_goes_up_with_its_card_and_nothing_else(hub, dataset):
    traces(dataset / "traces.jsonl")
    (dataset / "notes.txt").write_text("private")
    (dataset / "test.jsonl").write_text("\n")
    assert publish(dataset).status == 0
    files = hub.repo("me/rows", "dataset").files
    assert files.keys() == {".gitattributes", "README.md", "publish.json", "train.jsonl", "valid.jsonl"}
    assert "| codex | 2 | 1 |\n| synthetic | 1 | 0 |\n| all | 3 | 1 |" in files["README.md"].decode()


def test_datasets_reads_the_repository_by_its_card(hub, dataset, tmp_path):
    from datasets import load_dataset
    from huggingface_hub import snapshot_download

    publish(dataset)
    folder = snapshot_download("me/rows", repo_type="dataset", local_dir=tmp_path / "copy")
    loaded = load_dataset(folder, cache_dir=str(tmp_path / "cache"), streaming=True)
    assert {split: len(list(rows)) for split, rows in loaded.items()} == {"train": 3, "validation": 1}


def test_a_bom_crlf_and_blank_lines_give_the_same_upload(hub, dataset):
    publish(dataset)
    rows = dataset / "train.jsonl"
    rows.write_bytes(codecs.BOM_UTF8 + rows.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert publish(dataset, "--json").json["status"] == "unchanged"


def test_traces_go_up_only_by_their_own_name(hub, dataset, tmp_path):
    path = traces(tmp_path / "data" / "traces.jsonl")
    assert "to publish traces, their file" in publish(path.parent).error
    assert not hub.repos
    assert publish(path).status == 0
    assert hub.repo("me/traces", "dataset").files["traces.jsonl"] == path.read_bytes()
    assert "holds your traces" in publish(dataset, "--repo", "me/traces").error


@pytest.mark.parametrize(
    ("text", "private"),
    [
        (f"export GITHUB_TOKEN={SECRET}", SECRET),
        ('DB = {\n"password": "tr0ub4dor-and-3"}', "tr0ub4dor"),
        ("Traceback in /home/ingrid/app/main.py", "ingrid"),
        ("Write to ingrid.vold@fjordmail.no", "fjordmail"),
        ("Owner:\nOdalys", "Odalys"),
    ],
)
def test_private_data_stops_the_upload_and_only_its_place_is_named(hub, dataset, tmp_path, monkeypatch, text, private):
    monkeypatch.setenv("LOGNAME", "odalys")
    write_rows(dataset / "valid.jsonl", [chat(0), chat(1, text)])
    for path, place in ((dataset, "valid.jsonl:2 ("), (traces(tmp_path / "t.jsonl", text), "t.jsonl:1 (")):
        result = publish(path, "--json")
        assert place in result.error
        assert result.json["status"] == "refused"
        assert private not in result.out + result.err
    assert not hub.repos


def test_what_the_redactor_left_behind_passes(hub, dataset):
    text = 'password = "REDACTED_SECRET_1"\nAuthorization: Bearer REDACTED_SECRET_2\nREDACTED_EMAIL_1 /home/user/app'
    write_rows(dataset / "train.jsonl", [chat(0, text)])
    assert publish(dataset).status == 0


def test_a_harmless_value_can_be_allowed(hub, dataset):
    write_rows(dataset / "train.jsonl", [chat(0, "Write to help@fjordmail.no")])
    assert "--allow" in publish(dataset).error
    assert publish(dataset, "--allow", "help@fjordmail.no").status == 0


def test_a_sources_name_cannot_write_on_the_card(hub, dataset):
    write_rows(dataset / "train.jsonl", [chat(0) | {"source": "<img src=x>"}, chat(1) | {"source": ["a"]}])
    publish(dataset)
    assert "| other | 2 | 0 |" in hub.repo("me/rows", "dataset").files["README.md"].decode()


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"not json\n", "train.jsonl:1 is not"), (json.dumps(chat(0)).encode("utf-16"), "UTF-8")],
)
def test_a_broken_dataset_gets_one_line(hub, dataset, content, message):
    (dataset / "train.jsonl").write_bytes(content)
    assert message in publish(dataset).error
    assert not hub.repos


@pytest.mark.parametrize("name", ["rows", "a/b/c", "a/b c", "a/$(b)", "a/b--c", "../b"])
def test_a_wrong_repository_name_is_a_wrong_call(hub, dataset, name):
    assert publish(dataset, "--repo", name).status == 2
    assert not hub.requests


def test_a_path_that_holds_nothing_to_publish_is_named(dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Name its folder" in publish(dataset / "train.jsonl").error
    assert "there is nothing at gone" in publish("gone").error
    assert "no finished run in adapters/" in publish().error
