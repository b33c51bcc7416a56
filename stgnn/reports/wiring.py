"""How is it linked? One answer about the graph, on a map and in tables. It needs no model."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.colors import qualitative

from stgnn.reports import style
from stgnn.reports.cards import LISTED, Card, Notice, View
from stgnn.reports.digests import Answer, digest, opening
from stgnn.reports.maps import Maps
from stgnn.reports.study import Focus
from stgnn.reports.text import cell, heading
from stgnn.structure.communities import UNLINKED, Communities
from stgnn.structure.embedding import Embeddings
from stgnn.structure.importance import Importance
from stgnn.structure.links import LinkReview
from stgnn.structure.snapshot import Snapshot

COLOURS = [*style.PALETTE, *qualitative.Safe[:-1]]
MEASURES = {
    "others_mae_rise": ("Cost of silence", "The rise in the others' MAE when it goes silent."),
    "pagerank": ("PageRank", "High where much weight flows in, from sensors that are high too."),
    "betweenness": ("Betweenness", "The share of the shortest paths that pass through it."),
}


def view(maps: Maps, snapshot: Snapshot, answer: Answer, focus: Focus) -> View:
    links = maps.links(snapshot.links)
    match answer:
        case Importance():
            rows = _importance(maps, links, answer, focus.variable)
        case Communities():
            rows = [[_communities(maps, links, answer), *_tables(answer)]]
        case Embeddings():
            rows = _alike(maps, links, answer, focus.sensor)
        case LinkReview():
            rows = _links(maps, links, answer)
    return View(
        f"{opening(snapshot)} {maps.atlas.note}", [Notice(" ".join(answer.notes))], rows=rows
    )


def _tables(answer: Answer) -> list[Card]:
    return [
        Card(title, table=table) if len(table) else Card(title, lines=["None."])
        for title, table in digest(answer, LISTED).items()
    ]


def _by_sensor(maps: Maps, table: pd.DataFrame) -> pd.DataFrame:
    return table.set_index("sensor_id").reindex(maps.atlas.sensors)


def _importance(
    maps: Maps, links: list[go.Scatter], answer: Importance, variable: str
) -> list[list[Card]]:
    table = answer.table
    if "variable" in table:
        table = table[table["variable"] == variable].drop(columns="variable")
    values, cards = _by_sensor(maps, table), []
    details = [
        "\n".join(f"{heading(name)}: {cell(name, value)}" for name, value in row.items())
        for row in values.to_dict("records")
    ]
    for name, (title, note) in MEASURES.items():
        if name in values:
            colours = {
                "colorscale": style.FAULTS,
                "cmin": 0,
                "cmax": values[name].max(),
                "colorbar": style.colour_bar(heading(name)),
            }
            note += " A cross was not measured." * bool(values[name].isna().any())
            chart = maps.draw(links, values[name].to_numpy(), details, **colours)
            cards.append(Card(title, note, chart))
    ranking = Card("The sensors that matter most", table=table[:LISTED])
    return [[cards[0], ranking], cards[1:]] if answer.silence else [cards, [ranking]]


def _communities(maps: Maps, links: list[go.Scatter], answer: Communities) -> Card:
    labels = _by_sensor(maps, answer.table)["community"].to_numpy()
    colours = np.where(labels == UNLINKED, "white", np.take(COLOURS, labels - 1, mode="wrap"))
    details = [f"community {label}" for label in labels]
    chart = maps.draw(links, details=details, color=colours.tolist())
    centres = pd.DataFrame(maps.points).groupby(labels).median().loc[1 : len(COLOURS)]
    for label, (x, y) in centres.iterrows():
        chart.add_annotation(
            x=x, y=y, text=f"<b>{label}</b>", showarrow=False, xshift=12, yshift=14
        )
    note = "Sensors that are linked more among themselves than to the rest."
    return Card("Communities", note + " Colours repeat." * bool(labels.max() > len(COLOURS)), chart)


def _alike(
    maps: Maps, links: list[go.Scatter], answer: Embeddings, sensor: str
) -> list[list[Card]]:
    table = _by_sensor(maps, answer.table)
    vectors = table.filter(regex=r"^z\d").to_numpy()
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors[table.index.get_loc(sensor)]
    chart = maps.draw(
        links,
        cosines,
        [f"similarity {cell('similarity', value)}" for value in cosines],
        sensor,
        colorscale=style.LEVELS,
        colorbar=style.colour_bar("Similarity"),
    )
    own = table.loc[sensor]
    others = {"sensor_id": own.filter(like="alike_"), "similarity": own.filter(like="similarity_")}
    alike = pd.DataFrame({name: column.tolist() for name, column in others.items()}).dropna()
    title = f'Most like "{sensor}"'
    nearest = Card(title, table=alike) if len(alike) else Card(title, lines=["It has no link."])
    note = "Of each sensor to the chosen one. Click another to choose it."
    return [[Card("Similarity", note, chart, picks=True), nearest]]


def _links(maps: Maps, links: list[go.Scatter], answer: LinkReview) -> list[list[Card]]:
    names, aucs = answer.scores["method"], answer.scores["auc"]
    colours = [style.BLUE if name == answer.method else "#b4bfca" for name in names]
    bars = style.bars(names, aucs, "AUC", colours, [f"{auc:.3f}" for auc in aucs])
    methods = Card("Methods", "0.5 is a guess, and 1 finds every held-out link.", bars)
    _, *advice = _tables(answer)
    if not advice:
        return [[methods]]
    for pairs, colour in ((answer.missing, style.BLUE), (answer.doubtful, style.RED)):
        links = [*links, *maps.links(pairs.assign(weight=1), colour, bold=True)]
    note = "Blue links are missing, and red ones doubtful."
    return [[Card("The advice", note, maps.draw(links, color="white")), methods], advice]
