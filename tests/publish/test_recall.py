"""The probe before a public upload, on a model that knows its one row by heart."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.publishing import REPO, SUMMARY, edit_json, gguf_of, publish
from tests.support.runs import write_rows
from training.publish.recall import Recall, probe


@pytest.fixture
def rows(run):
    return Path(json.loads((run / "manifest.json").read_text())["data"])


def test_recall_stops_a_public_upload_until_it_is_accepted(hub, run):
    refused = publish(run, "--public")
    assert "in 1 of the 1 collected training rows" in refused.error
    assert "train.jsonl at lines 1" in refused.error
    assert "Zanzibar" not in refused.out + refused.err
    assert ("model", REPO) not in hub.repos
    assert publish(run, "--public", "--accept-recall").status == 0
    assert not hub.repo(REPO).private
    assert b"in 1 of the 1 collected training rows" in hub.repo(REPO).files["README.md"]


def test_only_what_was_learnt_counts_and_not_what_can_be_copied(run, rows, tmp_path):
    learnt = json.loads((rows / "train.jsonl").read_text().splitlines()[0])
    unseen = json.loads(json.dumps(learnt).replace(SUMMARY, "Every harbour pilot in Valparaiso was paid twice in June"))
    unseen["messages"][2]["weight"] = 0
    copied = {"messages": [{"role": role, "content": SUMMARY} for role in ("user", "assistant")]}
    write_rows(tmp_path / "rows.jsonl", [unseen, learnt | {"source": "synthetic"}, learnt, copied])
    assert probe(gguf_of(run), tmp_path / "rows.jsonl") == Recall(collected=3, probed=2, lines=[3])


def test_only_the_very_rows_that_were_trained_on_will_do(run, rows, dataset, tmp_path):
    edit_json(run / "manifest.json", lambda manifest: manifest.update(data=str(dataset)))
    assert "have moved or changed" in publish(run, "--public").error
    assert "in 1 of the 1" in publish(run, "--public", "--data", shutil.copytree(rows, tmp_path / "moved")).error


def test_a_model_of_synthetic_rows_needs_no_probe(run):
    edit_json(run / "manifest.json", lambda manifest: manifest.update(data="", sources={"synthetic": 1}))
    assert publish(run, "--public", "--json").checks["recall"] == "passed"
