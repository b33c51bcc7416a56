import json

import numpy as np
import pandas as pd
import pytest

from stgnn.ingest import health
from stgnn.ingest.health import health_report
from stgnn.ingest.read import read
from stgnn.network.store import save
from tests.ingest.helpers import wide


@pytest.mark.parametrize("scan_cells", [35, 10_000])
def test_each_kind_of_fault_is_reported_with_its_sensor_and_times(monkeypatch, scan_cells):
    monkeypatch.setattr(health, "SCAN_CELLS", scan_cells)
    frame = wide(100, ids=["dead", "gap", "silent", "stuck", "zeros"])
    frame["dead"] = frame.iloc[10:20, 1] = frame.iloc[70:, 2] = frame.iloc[2:5] = np.nan
    frame.iloc[30:60, 3], frame.iloc[30:55, 4], frame.iloc[0, 1] = 7, 0, -1
    report = json.loads(json.dumps(health_report(read(frame)), allow_nan=False))
    variable = report["variables"]["value"]
    assert (report["start"], report["step"], report["steps"]) == ("2024-03-01 00:00:00", "1h", 100)
    assert variable["missing_share"] == pytest.approx((100 + 10 + 30 + 12) / 500)
    assert variable["network_gaps"] == [
        {"from": "2024-03-01 02:00:00", "to": "2024-03-01 04:00:00", "steps": 3}
    ]
    assert [(gap["sensor"], gap["from"], gap["steps"]) for gap in variable["longest_gaps"]] == [
        ("silent", "2024-03-03 22:00:00", 30),
        ("gap", "2024-03-01 10:00:00", 10),
    ]
    assert (variable["dead_sensors"], variable["silent_sensors"]) == (["dead"], ["silent"])
    assert [(run["sensor"], run["steps"]) for run in variable["stuck_sensors"]] == [("stuck", 30)]
    assert [code["option"] for code in variable["likely_sentinels"]] == [
        "--missing=-1",
        "--missing=0",
    ]


def test_dry_spells_and_frost_are_no_sentinels():
    rain = pd.DataFrame({"A": [0.0] * 90 + [1.0] * 10}, wide(100).index)
    frost = pd.DataFrame({"A": np.arange(100) % 9 - 3}, wide(100).index)
    for frame in (rain, frost):
        assert health_report(read(frame))["variables"]["value"]["likely_sentinels"] == []


def test_the_graph_is_described_without_self_links():
    edges = pd.DataFrame({"source": list("ABADF"), "target": list("BACEF")})
    assert health_report(read(wide(ids="ABCDEF"), edges=edges))["graph"] == {
        "builder": "edges",
        "links": 4,
        "changes": 0,
        "components": 3,
        "isolated_sensors": ["F"],
        "degree": {"min": 0, "median": 1, "max": 2},
    }


def test_a_sensor_attribute_may_be_called_role(tmp_path):
    save(read(wide(), sensors=pd.DataFrame({"id": ["A", "B"], "role": ["in", "out"]})), tmp_path)
    report = health_report(read(tmp_path))
    assert (report["attributes"], report["variables"]["value"]["role"]) == (["role"], "target")
