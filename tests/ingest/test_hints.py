"""Messages that name the mend for a newcomer's usual stumbles."""

from pathlib import Path

import pytest

import stgnn
from tests.ingest.helpers import wide


@pytest.mark.parametrize(
    "sensors",
    [
        "location,lat,lon\nA,52.1,13.1\nB,52.2,13.2\n",
        "sensor_id,installation_date,lat,lon\nA,2018-07-19,52.1,13.1\nB,2019-01-02,52.2,13.2\n",
    ],
)
def test_a_sensor_table_among_the_readings_is_named(sensors):
    Path("feed").mkdir()
    wide().to_csv("feed/readings.csv")
    Path("feed/places.csv").write_text(sensors)
    with pytest.raises(stgnn.StgnnError, match=r"add --sensors feed/places\.csv"):
        stgnn.read("feed")
    assert "latitude" in stgnn.read("feed", sensors="feed/places.csv").sensors


def test_training_on_files_that_need_an_option_points_to_ingest():
    wide().to_csv("readings.csv", index=False)
    with pytest.raises(stgnn.StgnnError, match="options of `stgnn ingest`"):
        stgnn.Forecaster().fit("readings.csv")


def test_an_hour_that_the_clocks_skipped_suggests_a_time_zone():
    local = wide(48, "2024-03-30 20:00", "15min", zone="Europe/Berlin").tz_localize(None)
    assert "give --timezone" in stgnn.inspect(stgnn.read(local))["notes"][0]
    assert not stgnn.inspect(stgnn.read(local, timezone="Europe/Berlin"))["notes"]
    assert not stgnn.inspect(stgnn.read(local.shift(freq="1D")))["notes"]
