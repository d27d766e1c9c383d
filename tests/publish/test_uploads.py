"""Visibility, repeats, verification and the Hub's failures, on a dataset because it is quick to publish."""

import pytest

from tests.support.hub import NARROW_TOKEN, READ_TOKEN, refusal
from tests.support.publishing import publish
from tests.support.runs import chat, write_rows

NAME = "me/rows"


def repo(hub):
    return hub.repo(NAME, "dataset")


def writes(hub):
    return [path for method, path in hub.requests if method in ("POST", "PUT")]


def test_a_new_repository_is_private_and_takes_one_commit(hub, dataset):
    result = publish(dataset, "--json").json
    assert repo(hub).private
    assert list(repo(hub).commits)[1:] == [result["commit"]]
    assert (result["status"], result["url"]) == ("published", f"{hub.url}/datasets/{NAME}")


def test_publishing_twice_changes_nothing(hub, dataset):
    first = publish(dataset, "--json").json
    hub.requests.clear()
    assert publish(dataset, "--json").json == first | {"status": "unchanged"}
    assert not writes(hub)


def test_a_public_repository_needs_the_flag(hub, dataset):
    hub.add(NAME, {}, kind="dataset")
    assert "me/rows is public. Add --public" in publish(dataset).error
    assert not writes(hub)
    assert publish(dataset, "--public").status == 0
    assert "train.jsonl" in repo(hub).files


def test_a_repository_that_turns_up_public_meanwhile_gets_nothing(hub, dataset):
    def intercept(line, serve):
        if "/repos/create" in line:
            hub.add(NAME, {}, kind="dataset")
        return serve()

    hub.intercept = intercept
    assert "is public" in publish(dataset).error
    assert not repo(hub).files


def test_a_private_repository_goes_public_when_asked(hub, dataset):
    publish(dataset)
    assert publish(dataset, "--public", "--json").json["status"] == "published"
    assert not repo(hub).private


def test_going_public_does_not_expose_rows_that_were_since_removed(hub, dataset):
    publish(dataset)
    write_rows(dataset / "train.jsonl", [chat(0)])
    publish(dataset)
    assert "another train.jsonl in its history" in publish(dataset, "--public").error
    assert repo(hub).private


def test_only_our_own_stale_files_are_removed(hub, dataset):
    publish(dataset)
    repo(hub).commit(repo(hub).files | {"test.jsonl": b"{}", "LICENSE": b"mine"})
    (dataset / "valid.jsonl").unlink()
    assert publish(dataset, "--json").json["removed"] == ["valid.jsonl"]
    assert {"test.jsonl", "LICENSE", "train.jsonl"} <= repo(hub).files.keys()
    assert "valid.jsonl" not in repo(hub).files


@pytest.mark.parametrize("damage", [bytes.swapcase, None])
def test_a_file_that_did_not_arrive_as_sent_is_reported_and_then_mended(hub, dataset, damage):
    def intercept(line, serve):
        reply = serve()
        if "/commit/" in line:
            rows = repo(hub).files.pop("train.jsonl")
            repo(hub).files.update({"train.jsonl": damage(rows)} if damage else {})
        return reply

    hub.intercept = intercept
    assert "does not hold train.jsonl as sent" in publish(dataset).error
    hub.fail("nothing")
    assert publish(dataset).status == 0
    assert repo(hub).files["train.jsonl"] == (dataset / "train.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ("", "there is no Hugging Face token"),
        ("expired", "rejected your token (401)"),
        (READ_TOKEN, "may only read"),
        (NARROW_TOKEN, "(403: You don't"),
    ],
)
@pytest.mark.parametrize("arguments", [[], ["--repo", NAME]])
def test_a_token_that_will_not_do_gets_one_line_and_no_retry(
    hub, dataset, monkeypatch, pauses, token, message, arguments
):
    monkeypatch.setenv("HF_TOKEN", token)
    assert message in publish(dataset, *arguments).error
    assert not pauses
    assert not hub.repos


@pytest.mark.parametrize("route", ["whoami", "repos/create", "validate-yaml", "preupload", "/commit/", "/tree/"])
@pytest.mark.parametrize("reply", [refusal(500, "Internal"), (502, b"<html>Bad gateway</html>"), None])
def test_a_passing_failure_is_tried_again(hub, dataset, pauses, route, reply):
    hub.fail(route, reply, reply)
    assert publish(dataset).status == 0
    assert len(pauses) == 2
    assert len(repo(hub).commits) == 2


@pytest.mark.parametrize("headers", [{"Retry-After": 42}, {"RateLimit": '"api";r=0;t=42'}])
def test_a_rate_limit_is_waited_out(hub, dataset, pauses, headers):
    hub.fail("/commit/", (429, {}, headers))
    result = publish(dataset)
    assert (result.status, pauses) == (0, [42])
    assert "Trying again in 42 s" in result.err


def test_a_long_rate_limit_is_reported_instead(hub, dataset, pauses):
    hub.fail("/commit/", (429, {}, {"Retry-After": 3600}))
    assert "(429) for the next 1h00m" in publish(dataset).error
    assert not pauses


def test_a_lasting_failure_ends_with_one_line(hub, dataset, pauses):
    hub.fail("/commit/", *[refusal(503, "Down")] * 9)
    assert "(503). Run the same command again" in publish(dataset).error
    assert pauses == [1, 4, 16]


@pytest.mark.parametrize(
    ("route", "reply", "message"),
    [
        ("validate-yaml", (400, {"errors": [{"message": "bad license"}]}), "bad license"),
        ("/commit/", refusal(413, "Storage limit reached"), "413: Storage limit reached"),
    ],
)
def test_the_hubs_own_reason_is_passed_on(hub, dataset, pauses, route, reply, message):
    hub.fail(route, reply)
    assert message in publish(dataset).error
    assert not pauses


def test_a_commit_whose_answer_is_lost_is_not_made_twice(hub, dataset, pauses):
    hub.intercept = lambda line, serve: serve() if "/commit/" not in line else serve() and None
    assert publish(dataset, "--json").json["status"] == "published"
    assert len(repo(hub).commits) == 2


def test_someone_elses_commit_in_between_is_kept(hub, dataset, pauses):
    def intercept(line, serve):
        if "/commit/" in line and "notes.md" not in repo(hub).files:
            repo(hub).commit({"notes.md": b"hello"})
        return serve()

    hub.intercept = intercept
    assert publish(dataset).status == 0
    assert {"notes.md", "train.jsonl"} <= repo(hub).files.keys()


def test_offline_mode_is_named(dataset, monkeypatch, pauses):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE is set" in publish(dataset).error
    assert not pauses
