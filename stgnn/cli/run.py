"""`stgnn run`."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option, echo

from stgnn.cli.console import MISTAKE, NEEDS_ATTENTION, Json, notes, print_facts, print_json

Stage = list[str] | None


def run(
    pipeline: Annotated[
        str, Argument(help="A YAML file, or a packaged one: demo, scheduled, metr-la, ...")
    ],
    only: Annotated[Stage, Option(metavar="STAGE", help="Run this. Repeat for more.")] = None,
    skip: Annotated[Stage, Option(metavar="STAGE", help="Leave this out. Repeat for more.")] = None,
    force: Annotated[bool, Option("--force", help="Also run stages that are up to date.")] = False,
    show: Annotated[bool, Option("--print", help="Print the file, to copy it, and stop.")] = False,
    as_json: Json = False,
) -> None:
    """Run a pipeline's stages, from ingest to report, skipping those that are up to date.

    The exit code is 2 if a stage failed, and 3 if one has an alert.
    """
    from stgnn.cli.progress import training_progress
    from stgnn.jobs.pipeline import run
    from stgnn.jobs.pipeline_file import find

    if show:
        echo(find(pipeline).read_bytes(), nl=False)
        return
    stages = run(
        pipeline, only=only or (), skip=skip or (), force=force, progress=training_progress
    )
    failed = [it for it in stages.values() if it.status == "failed"]
    if as_json:
        print_json({"stages": {name: asdict(it) for name, it in stages.items()}})
    else:
        summaries = {name: "" if it in failed else it.summary for name, it in stages.items()}
        print_facts({name: f"{it.status:<8} {summaries[name]}" for name, it in stages.items()})
    alerts = [f"Alert in {it.stage}: {alert}" for it in stages.values() for alert in it.alerts]
    for line in [*alerts, *(f"Error in {it.stage}: {it.summary}" for it in failed)]:
        notes.print(line, style="red")
    raise Exit(MISTAKE if failed else NEEDS_ATTENTION if alerts else 0)
