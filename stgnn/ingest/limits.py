"""How much one command reads."""

from stgnn.errors import StgnnError

MOST_SENSORS = 100_000
MOST_STEPS = 10_000_000
MOST_CELLS = 1_000_000_000


def check_size(subject: str, steps: int, sensors: int, variables: int) -> None:
    if sensors > MOST_SENSORS:
        raise StgnnError(
            f"{subject}: there are over {MOST_SENSORS:,} sensors, which is the limit. "
            "If the wrong column was taken for the ids, name the right one with --sensor."
        )
    if steps > MOST_STEPS or steps * sensors * variables > MOST_CELLS:
        raise StgnnError(
            f"{subject}: {steps:,} steps of {sensors:,} sensors and {variables} variables are "
            f"over the limit of {MOST_STEPS:,} steps and {MOST_CELLS:,} values. Choose a longer "
            "--step, bound the period with --since and --until, or add it in parts with --append."
        )
