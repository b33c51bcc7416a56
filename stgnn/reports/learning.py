"""What did it learn? Its weights for links beside the given graph, and what moved one forecast."""

from collections import defaultdict

import numpy as np
import pandas as pd

from stgnn.reports import style
from stgnn.reports.cards import LISTED, Card, Notice, View
from stgnn.reports.maps import heaviest
from stgnn.reports.outlook import Outlook
from stgnn.reports.study import Focus, Study
from stgnn.reports.text import counted, number

LINKS_PER_SENSOR, UNTANGLED = 3, 300
MEANINGS = {
    "adaptive adjacency": "Links that the model found for itself.",
    "attention": "How much each sensor heeds its given neighbours, at this issue time.",
    "spatial attention": "How much each sensor heeds the others, at this issue time.",
    "importance": "The factor that the model learned for each given link.",
}


def view(study: Study, focus: Focus, hint: str) -> View:
    """`hint` says how to choose another forecast."""
    shares: dict[str, float] = defaultdict(float)
    for member in study.model.members:
        shares[member.name] += member.weight
    blend = "a blend of " + ", ".join(f"{share:.0%} {name}" for name, share in shares.items())
    graphs = _graphs(study, focus)
    rows = [graphs[start : start + 2] for start in range(0, len(graphs), 2)]
    summary = f"The model is {blend if len(shares) > 1 else member.name}. {hint}"
    row = study.sensors.get_loc(focus.sensor)
    outlook = Outlook(study, focus.variable, focus.position)
    if outlook.column("status")[row, 0] == "new_sensor":
        text = f'"{focus.sensor}" is new to the model, so its forecast is only a fallback.'
        return View(summary, [Notice(text)], rows=rows)
    value = number(outlook.column("forecast")[row, focus.step - 1])
    chosen = (
        f'The forecast of {focus.variable} at "{focus.sensor}" for '
        f"{study.when(focus.position + focus.step)} (step {focus.step}) is {value}. A bar is how "
        "far that lies from the forecast with one input at its usual value. Inputs work together, "
        "so the bars need not add up. They show what the model uses, not what causes what."
    )
    return View(summary, [Notice(chosen)], rows=[_effects(study, focus), *rows])


def _effects(study: Study, focus: Focus) -> list[Card]:
    effects = study.effects(focus.position, focus.sensor)
    effects = effects[(effects["variable"] == focus.variable) & (effects["step"] == focus.step)]
    effects = effects.sort_values("effect", key=np.abs, ascending=False, kind="stable")
    inputs, sensors = (effects[effects["kind"] == kind] for kind in ("input", "sensor"))
    unit = f"Effect on {study.quantity(focus.variable)}"
    cards = [_bars("Which inputs moved it", "Red raised it, and blue lowered it.", inputs, unit)]
    title = "Which neighbours moved it"
    if not sensors["effect"].any():
        return [*cards, Card(title, lines=["No other sensor's readings moved this forecast."])]
    note = f"The strongest of the {counted(len(sensors), 'sensor')} nearest to it in the graphs."
    return [*cards, _bars(title, note, sensors, unit)]


def _bars(title: str, note: str, effects: pd.DataFrame, unit: str) -> Card:
    names, values = effects["name"][:LISTED], effects["effect"][:LISTED]
    colours = [style.RED if value > 0 else style.BLUE for value in values]
    places = max(0, style.decimals(np.abs(values.to_numpy()[:1])) - 1)
    labels = [f"{value:+z,.{places}f}" for value in values]
    chart = style.bars(names, values, unit, colours, labels)
    return Card(title, note, chart.update_layout(height=style.CHART_HEIGHT + 30))


def _graphs(study: Study, focus: Focus) -> list[Card]:
    explainer = study.explainer(focus.position)
    given = explainer.given_links
    cards = [_graph(study, focus.sensor, "The given graph", "At the issue time.", given)]
    for kind, edges in explainer.learned_links.items():
        note = MEANINGS.get(kind, "")
        if kind == "adaptive adjacency" and len(links := heaviest(edges, LINKS_PER_SENSOR)):
            shared = len(links.merge(given, on=["source", "target"])) / len(links)
            note += f" The given graph has {shared:.0%} of the heaviest."
        cards.append(_graph(study, focus.sensor, f"Learned: {kind}", note, edges))
    if len(cards) == 1:
        text = (
            "This model gives links no weights of its own. Graph WaveNet learns an adjacency, "
            "ASTGCN, gat and gaan learn attention, and ST-GCN learns each link's importance."
        )
        cards.append(Card("Learned links", lines=[text]))
    return cards


def _graph(study: Study, sensor: str, title: str, note: str, edges: pd.DataFrame) -> Card:
    """Each sensor's heaviest links, and over them those into the chosen one."""
    maps, links = study.maps, heaviest(edges, LINKS_PER_SENSOR)
    drawn = heaviest(links, 1, unless_within=UNTANGLED).nlargest(UNTANGLED, "weight")
    own = links[links["target"] == sensor]
    traces = [*maps.links(drawn, "#7c8b99"), *maps.links(own, style.RED, bold=True)]
    inward: dict[str, list[str]] = {name: [] for name in study.sensors}
    for source, target, weight in links[["source", "target", "weight"]].itertuples(index=False):
        inward[target].append(f"{weight:.3g} from {source}")
    details = ["\n".join(lines) or "no links in" for lines in inward.values()]
    note += f" Grey: {counted(len(drawn), 'heavy link')}. Red: those into the chosen sensor."
    return Card(title, note, maps.draw(traces, details=details, selected=sensor), picks=True)
