"""`stgnn graph`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from stgnn.cli.console import Json, print_json, records, results
from stgnn.cli.options import Network
from stgnn.cli.views import show_table
from stgnn.errors import StgnnError

if TYPE_CHECKING:
    from stgnn.structure.questions import Structure

Question = Literal["importance", "communities", "embeddings", "links"]
ROWS_OF_EACH, ROWS_OF_ONE = 5, 20


def graph(
    network: Network,
    ask: Annotated[Question | None, Option(help="One question. Unset, all four in brief.")] = None,
    model: Annotated[
        str | None,
        Option(
            "--model", metavar="MODEL", help="A folder or URI, for what a sensor's silence costs."
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the table of --ask: .csv or .parquet.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="Of a graph that changes. Unset, the newest.")
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="node2vec, gae, vgae or dgi; for links also jaccard, adamic-adar or learned.",
        ),
    ] = None,
    dimensions: Annotated[int, Option(metavar="N", help="Of each sensor's vector.")] = 16,
    count: Annotated[int, Option(metavar="N", help="The most links to propose, or doubt.")] = 20,
    issue_times: Annotated[
        int | None,
        Option(metavar="N", help="At how many to silence each sensor. Unset, 16 to 256."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="For all that is drawn at random.")] = 0,
    as_json: Json = False,
) -> None:
    """Find the key sensors, communities, like sensors, and missing or doubtful links."""
    import stgnn
    from stgnn.tables import check_not_an_input, table_writer

    if out and not ask:
        raise StgnnError("--out writes the table of one question. Choose it with --ask.")
    if method and ask not in ("embeddings", "links"):
        raise StgnnError("--method needs --ask embeddings or --ask links.")
    check_not_an_input(out, [network])
    structure = stgnn.graph(
        network,
        model,
        at=at,
        dimensions=dimensions,
        count=count,
        issue_times=issue_times,
        seed=seed,
    )
    questions: dict[str, Callable[[], Any]] = {
        "importance": structure.importance,
        "communities": structure.communities,
        "embeddings": partial(structure.embeddings, method),
        "links": partial(structure.links, method),
    }
    if ask and out:
        with table_writer(out) as write:
            answers = {str(ask): questions[ask]()}
            write(table := answers[ask].table)
        closing = f"Wrote {len(table):,} rows to {out}."
    elif ask:
        answers, closing = {ask: questions[ask]()}, "--out FILE writes the whole table."
    else:
        answers = {name: _answer_or_why_not(it) for name, it in questions.items()}
        closing = "--ask QUESTION --out FILE writes a whole table."
    if as_json:
        content = {name: _as_json(answer, with_table=not out) for name, answer in answers.items()}
        print_json({"graph": structure.snapshot.facts, **content, "out": out and str(out)})
    else:
        _show(structure, answers, ROWS_OF_ONE if ask else ROWS_OF_EACH)
        results.print(f"\n{closing}")


def _answer_or_why_not(question: Callable[[], Any]) -> Any:
    """A graph that is too small for one question still answers the others."""
    try:
        return question()
    except StgnnError as error:
        return error


def _as_json(answer: Any, *, with_table: bool) -> dict[str, Any]:
    import pandas as pd

    if isinstance(answer, StgnnError):
        return {"unanswered": str(answer)}
    return {
        name: records(value) if isinstance(value, pd.DataFrame) else value
        for name, value in vars(answer).items()
        if not name.startswith("_") and (with_table or name != "table")
    }


def _show(structure: "Structure", answers: dict[str, Any], rows: int) -> None:
    from stgnn.reports.digests import TITLES, digest, opening

    results.print(opening(structure.snapshot))
    for name, answer in answers.items():
        results.print(f"\n{TITLES[name]}", style="bold")
        if isinstance(answer, StgnnError):
            results.print(str(answer))
            continue
        results.print("\n".join(answer.notes))
        for title, table in digest(answer, rows).items():
            results.print(f"\n{title}" if len(table) else f"\n{title}: none.")
            if len(table):
                show_table(table)
