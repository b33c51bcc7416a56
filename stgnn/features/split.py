"""The periods for training, validation and test, cut on the time of the target."""

from dataclasses import dataclass

from stgnn.errors import StgnnError
from stgnn.network.grid import DAY, Time, TimeGrid
from stgnn.network.network import SensorNetwork

VALIDATION_SHARE = 0.125
TEST_SHARE = 0.15
LEAST_TRAINING_WINDOWS = 8


@dataclass(frozen=True)
class Split:
    """Grid positions: training targets lie before `validation`, and test targets before `end`."""

    validation: int
    test: int
    end: int

    @classmethod
    def choose(
        cls,
        network: SensorNetwork,
        horizon: int,
        validation: Time | None,
        test: Time | None,
        unseen: int = 0,
    ) -> "Split":
        """Cut where the user says, and otherwise near the end.

        An earlier model has learned from all before position `unseen`. Unless the user says where
        the test starts, it takes at most the later half of the rest.
        """
        grid, end = network.grid, network.last_reading + 1
        validation_from, test_from = (first_from(grid, time) for time in (validation, test))
        if test_from is None and validation_from is not None:
            test_from = (validation_from + end) // 2
        if test_from is None:
            test_from = _last_part(network, end, TEST_SHARE, horizon)
        if test is None and unseen:
            test_from = max(test_from, unseen, min((unseen + end) // 2, end - horizon))
        test_from = min(test_from, end)
        if validation_from is None:
            validation_from = _last_part(network, test_from, VALIDATION_SHARE, horizon)
        if min(validation_from, test_from) > 0 and test_from - validation_from < horizon:
            raise StgnnError(
                f"The validation period, from {grid.label(validation_from)} up to "
                f"{grid.label(test_from)}, does not hold one horizon of {horizon} steps. "
                "Move --validation-from earlier."
            )
        return cls(min(validation_from, test_from), test_from, end)

    def check(self, window: int, horizon: int) -> None:
        needed = window + horizon + LEAST_TRAINING_WINDOWS - 1
        if self.validation < needed:
            raise StgnnError(
                f"Too little history: a window of {window} and a horizon of {horizon} need "
                f"{needed} steps to train on. The network has {self.end}, of which "
                f"{max(0, self.validation)} come before the validation period. Add readings, lower "
                "--window or --horizon, or move --validation-from and --test-from later."
            )


def issues_for(start: int, stop: int, horizon: int) -> range:
    """The issue positions whose whole horizon lies in positions `start` to `stop`."""
    return range(start - 1, max(start - 1, stop - horizon))


def first_from(grid: TimeGrid, time: Time | None) -> int | None:
    return None if time is None else int(grid.ceil([grid.parse(time)])[0])


def usual_horizon(grid: TimeGrid, steps: int) -> int:
    """Twelve steps; a day for hourly readings, a week for daily ones; less on a short history."""
    per_day = DAY / grid.duration
    usual = 7 if per_day == 1 else 24 if per_day == 24 else 12
    return max(1, min(usual, steps // 12))


def _last_part(network: SensorNetwork, stop: int, share: float, horizon: int) -> int:
    """Where the last share of the steps with readings begins. An outage cannot be all of it."""
    steps = network.observed_steps(0, max(0, stop))
    if not len(steps):
        return 0
    return min(stop - horizon, int(steps[-max(1, int(share * len(steps)))]))
