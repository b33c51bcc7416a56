"""A model of each released format opens and forecasts as it did. Never regenerate these folders.

`model_v1` blends every model, in both presets and with every block, at tiny sizes.
`model_v2` blends the tuned models, with holidays and intervals that adapt. `network_v2` has a
reading every six hours by the local clock, up to the evening after the clocks go forward.
"""

from pathlib import Path

import pandas as pd

import stgnn

RELEASED = Path(__file__).parent / "released"


def test_a_model_of_format_1_gives_the_forecast_that_it_did():
    model = stgnn.Forecaster.load(RELEASED / "model_v1")
    forecast = model.forecast(RELEASED / "readings_v1.csv.gz").filter(
        regex="sensor_id|step|forecast|^q|status"
    )
    expected = pd.read_csv(RELEASED / "forecast_v1.csv")
    pd.testing.assert_frame_equal(forecast, expected, check_dtype=False, rtol=1e-4)
    assert len(model.inspect()["members"]) == 19
    assert model.inspect()["held_out"]["scored"] > 0


def test_a_model_and_a_network_of_format_2_give_the_forecasts_that_they_did():
    model = stgnn.Forecaster.load(RELEASED / "model_v2")
    expected = pd.read_csv(RELEASED / "forecast_v2.csv")
    times = expected["issue_time"].unique()
    forecasts = pd.concat(model.forecast(RELEASED / "network_v2", at=at) for at in times)
    forecasts = forecasts.astype({"issue_time": str, "valid_time": str}).reset_index(drop=True)
    pd.testing.assert_frame_equal(forecasts, expected, check_dtype=False, rtol=1e-4)
    assert (model.inspect()["country"], model.fitted.calibration.adapts) == ("DE-BY", True)
