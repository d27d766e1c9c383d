"""A run: its files, its card, the gate, and what must not leave the machine."""

import hashlib
import json
import shutil

import pytest
from safetensors.numpy import load_file, save_file

from python_vibe.files import sha256_of
from tests.support.cli import TOKEN as SECRET
from tests.support.exports import export_status
from tests.support.publishing import BASE_MODEL, BROKEN, REPO, REQUEST, edit_json, gguf_of, judge, publish
from training.cases import Case
from training.evaluate.suite import Suite
from training.export.folder import export

ADAPTERS = {"adapter_config.json", "adapter_model.safetensors", "mlx/adapter_config.json", "mlx/adapters.safetensors"}
RECORDS = {"README.md", "manifest.json", "evaluation.json", "publish.json"}


def card(hub):
    return hub.repo(REPO).files["README.md"].decode()


def anywhere(hub, text):
    return [name for name, data in hub.repo(REPO).files.items() if text.encode() in data]


def test_exactly_the_listed_files_go_up_in_one_commit_and_only_once(hub, run):
    for stray in ("traces.jsonl", ".env", "export/transcripts/written.json", "export/lora/lora.gguf"):
        (run / stray).parent.mkdir(exist_ok=True)
        (run / stray).write_text("private")
    result = publish(run, "--json")
    repo = hub.repo(REPO)
    (wheel,) = (name for name in repo.files if name.startswith("runner/"))
    exported = {gguf_of(run).name, "Modelfile", "template", "system", "params"}
    assert repo.files.keys() == ADAPTERS | RECORDS | exported | {wheel, ".gitattributes"}
    assert all(repo.files[name] == (run / "export" / name).read_bytes() for name in exported)
    assert result.checks == {"export": "passed", "gate": "passed", "privacy": "passed"}
    assert publish(run, "--json").json["status"] == "unchanged"
    assert repo.private
    assert len(repo.commits) == 2


def test_the_card_has_valid_metadata_the_data_and_the_results(hub, run):
    from huggingface_hub import ModelCard

    publish(run)
    metadata = ModelCard(card(hub)).data
    assert (metadata.base_model, metadata.license, metadata.library_name) == (BASE_MODEL, "bsd-3-clause", "peft")
    assert "| claude-code | 1 |" in card(hub)
    assert "| solved | 1/20 5% (1-24) | 15/20 75% (53-89) |" in card(hub)
    assert "overrode" not in card(hub)


def test_with_no_folder_the_latest_run_is_exported_evaluated_and_judged(hub, run, monkeypatch):
    older = shutil.copytree(run, run.with_name("written-later"))
    edit_json(older / "manifest.json", lambda manifest: manifest.update(finished="2020-01-01T00:00:00+00:00"))
    shutil.rmtree(run / "export")
    case = Case(
        "one", "misspelt", REQUEST, {"stats.py": BROKEN}, solution={"stats.py": BROKEN.replace("totl", "total")}
    )
    monkeypatch.setattr("training.evaluate.run.load_suites", lambda _: [Suite("written", [case], 3, 64, bundled=True)])
    monkeypatch.setattr("training.evaluate.methods.agent.examples", list)
    monkeypatch.chdir(run.parents[1])
    assert "has not passed the gate: it does not beat its base beyond noise" in publish().error
    assert ("model", REPO) not in hub.repos
    assert publish("--skip-gate").status == 0
    assert "**This model has not passed the gate:** it does not beat its base" in card(hub)
    assert "| solved | 0/1 0% (0-79) | 0/1 0% (0-79) | 1/1 100% (21-100) |" in card(hub)


def test_a_verdict_on_another_file_does_not_count_and_its_old_files_are_removed(hub, run):
    publish(run)
    old = gguf_of(run).name
    export(run, run / "export", "f16")
    assert publish(run / "export", "--skip-gate", "--json").json["removed"] == ["evaluation.json", old]
    assert "it was not evaluated. Its publisher overrode the gate" in card(hub)
    assert [name for name in hub.repo(REPO).files if name.endswith(".gguf")] == [gguf_of(run).name]


def test_no_export_replaces_the_checked_file_while_it_goes_up(hub, run):
    statuses = []

    def export_meanwhile(line, serve):
        if "preupload" in line:
            statuses.append(export_status(run, "--quant", "f16"))
        return serve()

    hub.intercept = export_meanwhile
    assert publish(run).status == 0
    assert set(statuses) == {1}


def test_an_export_kept_elsewhere_finds_its_run(hub, run, tmp_path, monkeypatch):
    moved = (run / "export").rename(tmp_path / "shipped")
    assert "Name the run's folder" in publish(moved).error
    monkeypatch.chdir(tmp_path)
    assert publish(moved).status == 0


def test_a_public_repository_stops_the_command_before_the_export(hub, run):
    shutil.rmtree(run / "export")
    hub.add(REPO, {})
    assert "is public" in publish(run).error
    assert not (run / "export").exists()


def test_an_interrupted_upload_leaves_no_half_and_goes_on_from_there(hub, run, pauses):
    weights = f"/storage/{sha256_of(gguf_of(run))}"
    hub.fail(weights, *[None] * 99)
    assert "Run the same command again" in publish(run).error
    assert hub.repo(REPO).files.keys() == {".gitattributes"}
    arrived = {f"/storage/{oid}" for oid in hub.storage}
    hub.fail("nothing")
    hub.requests.clear()
    assert publish(run).status == 0
    sent = {path for method, path in hub.requests if method == "PUT"}
    assert weights in sent
    assert f"/storage/{hashlib.sha256(hub.repo(REPO).files['adapter_model.safetensors']).hexdigest()}" in arrived - sent


def test_a_dry_run_needs_no_token_or_network_and_changes_nothing(hub, run, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    listed = publish(run, "--dry-run")
    assert listed.status == 0
    assert f"{gguf_of(run).stat().st_size / 1000:.1f} kB  {gguf_of(run).name}" in listed.out
    assert "passed  gate: it beats its base" in listed.out
    judge(run, base=9, tuned=10)
    refused = publish(run, "--dry-run", "--json")
    assert (refused.status, refused.checks["gate"]) == (1, "failed")
    shutil.rmtree(run / "export")
    early = publish(run, "--dry-run", "--public", "--json")
    assert early.checks == {"export": "pending", "gate": "pending", "recall": "pending", "privacy": "passed"}
    assert not (run / "export").exists()
    assert not hub.requests


@pytest.mark.parametrize("arguments", [[], ["--base-model", BASE_MODEL]])
def test_no_file_names_a_local_folder(hub, run, tiny_qwen, tmp_path, arguments):
    from training.base_model import base_hash

    base = shutil.copytree(tiny_qwen, tmp_path / "home" / "odalys" / "weights")

    def localise(manifest):
        manifest["recipe"] |= {"base_model": str(base), "on_cuda": str(base / "cuda.toml")}
        manifest |= {"base_revision": None, "base_hash": base_hash(base), "sources": {"odalys-notes": 1}}

    edit_json(run / "manifest.json", localise)
    edit_json(run / "adapter_config.json", lambda config: config.update(base_model_name_or_path=str(base)))
    weights = run / "adapter_model.safetensors"
    save_file(load_file(weights), weights, {"format": "pt", "saved_from": str(base)})
    assert publish(run, "--skip-gate", *arguments).status == 0
    assert not anywhere(hub, "odalys") + anywhere(hub, str(tmp_path.parent))
    config = json.loads(hub.repo(REPO).files["adapter_config.json"])
    assert config["base_model_name_or_path"] == (BASE_MODEL if arguments else "local-base-model")
    assert ("\nbase_model:" in card(hub)) == bool(arguments)


def test_a_private_suite_gives_its_totals_and_none_of_its_words(hub, run):
    judge(run, base=8, tuned=0, suite="acme-billing", kind="acme-ledger")
    assert "acme-billing" in publish(run).error
    publish(run, "--skip-gate")
    assert not anywhere(hub, "acme-") + anywhere(hub, "Zanzibar")
    assert "on the private-1 suite, it is worse than its base" in card(hub)
    assert "8/20" in card(hub)


@pytest.mark.parametrize(
    ("text", "rule"),
    [(SECRET, "github"), ("/srv/build/gpu", "local path"), ("D:\\work\\gpu", "local path"), ("Odalys's", "user-name")],
)
def test_private_data_in_a_record_stops_the_upload(hub, run, monkeypatch, text, rule):
    monkeypatch.setenv("LOGNAME", "odalys")
    edit_json(run / "manifest.json", lambda manifest: manifest.update(hardware=f"card of {text}"))
    result = publish(run)
    assert "manifest.json:" in result.error
    assert f"({rule}" in result.error
    assert text not in result.out + result.err
    assert ("model", REPO) not in hub.repos


@pytest.mark.parametrize("account", ["odalys", "ollama", "max"])
def test_a_user_name_that_is_the_hub_account_or_a_common_word_is_no_leak(run, monkeypatch, account):
    monkeypatch.setenv("LOGNAME", account)
    assert publish(run, "--dry-run", "--repo", f"{account}/model").status == 0
