from pathlib import Path

import pytest

from stgnn import StgnnError
from stgnn.jobs.pipeline_file import PACKAGED, PipelineFile


def load(text, encoding="utf-8"):
    Path("p.yaml").write_text(text, encoding=encoding)
    return PipelineFile(Path("p.yaml")).validated()


def test_values_keep_the_spelling_that_yaml_would_change():
    pipeline = load("""
        ingest: {readings: 2024, target: [on, 1e3], missing: [null, -1.0], undirected: yes}
        train:
          country: NO
          test-from: 2024-03-05T08:00:00+01:00
          horizon: 010
          window:
        register: 007
        report: {sensor: 007, at: 2024-03-05 08:00}
        backtest:
    """)
    assert pipeline.ingest.readings == [Path("2024")]
    assert pipeline.ingest.arguments == {
        "target": ("on", "1e3"),
        "missing": ("null", "-1.0"),
        "undirected": True,
    }
    train = pipeline.train
    assert (train.country, train.horizon, train.window) == ("NO", 10, None)
    assert train.test_from == "2024-03-05T08:00:00+01:00"
    assert pipeline.name == pipeline.report.sensor == "007"
    assert pipeline.stages == ["ingest", "train", "backtest", "register", "report"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_is_read(encoding):
    assert load("network: Süd\r\ntrain:\r\n", encoding).network == Path("Süd")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trian:\n  horizon: 3", 'line 1: There is no key "trian". Did you mean "train"'),
        ("train:\n  horizn: 3", 'line 2: There is no train key "horizn". Did you mean "horizon"'),
        ("train:\n  horizn:", 'Did you mean "horizon"'),
        ("ingest:\n  reading: a.csv", 'line 2: .* Did you mean "readings"'),
        ("batch:\n  out: a\n  form: 2024-01-01", 'line 3: .* Did you mean "from"'),
        ("train:\n  set: {chanels: 8}", 'Did you mean "channels"'),
        ("train:\n  model: dcrn", 'Did you mean "dcrnn"'),
        ("train:\n  seed: 1\n  seed: 2", 'line 3: "seed" is already given on line 2'),
        ("train:\n  max_steps: 1\n  max-steps: 2", "already given"),
        ("train:\n  horizon: many", "line 2: train.horizon cannot be 'many'"),
        ("train:\n  time_limit: 5:00", "line 2: train.time_limit cannot be '5:00'"),
        ("train:\n  test_from: 5/3/2024", "line 2: .* is not a time"),
        ("train:\n  test_from: 2024-03-05\n  every: 9", "never catches up"),
        ("train: yes", "takes indented lines"),
        ("train:\n\thorizon: 3", "line 2: this is not YAML"),
        ("ingest:\n  readings: *.csv", "line 2: .* single quotes"),
        ("ingest:\n  readings: a.csv\n  timezone: Mars", "line 3: .* name a zone"),
        ("ingest: {readings: a.csv, start: 2024-01-01, append: true}", "at the same time"),
        ("ingest:\n  append: true", 'needs the key "readings"'),
        ("forecast:", 'give "out" or "archive"'),
        ("forecast: {out: a.csv, quantile: 99}", "A quantile is"),
        ("ingest: {readings: in}\nforecast: {out: in/next.csv}", "among the files"),
        ("ingest: {readings: '*.csv'}\nforecast: {out: next.csv}", "among the files"),
        ("backtest: {out: a.csv}\nforecast: {out: a.csv}", "both write"),
        ("model: models:/a@champion\ntrain:", "is a folder"),
        ("register: a/b", "cannot name"),
        ("train: &loop {set: *loop}", "nested"),
        ("network: here", "no stage"),
        ("# nothing", "no stage"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(StgnnError, match=rf"^p\.yaml.*{message}"):
        load(text)


def test_every_packaged_pipeline_is_valid():
    stages = {it.stem: PipelineFile(it).validated().stages for it in PACKAGED.glob("*.yaml")}
    assert set(stages) == {"demo", "scheduled", "metr-la", "pems-bay", "pems04", "pems08"}
    assert all("train" in names for names in stages.values())
