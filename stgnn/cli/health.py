"""A network's health report as text."""

from pathlib import Path
from typing import Any

from stgnn.cli.console import print_facts, print_json, print_section
from stgnn.errors import some


def show_health(folder: Path, report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json({"kind": "network", "path": str(folder), **report})
        return
    graph, zone = report["graph"], report["timezone"] or "no time zone"
    clock = " by the local clock" if report["timezone"] and report["follows_clock"] else ""
    facts = {
        "Network": str(folder),
        "Sensors": f"{report['sensors']:,}"
        + f", with {some(report['attributes'])}" * bool(report["attributes"]),
        "Span": f"{report['start']} to {report['end']} ({zone})",
        "Step": f"{report['step']}{clock}, {report['steps']:,} steps",
        "Graph": _graph_line(graph),
    }
    if graph["isolated_sensors"]:
        facts["Isolated"] = some(graph["isolated_sensors"])
    print_facts(facts)
    for name, variable in report["variables"].items():
        scope = "" if variable["per_sensor"] else ", for the whole network"
        print_section(f'Variable "{name}" ({variable["role"]}{scope})', _variable_lines(variable))
    print_section("Read as", report["files"])
    print_section("Notes", report["notes"])


def _graph_line(graph: dict[str, Any]) -> str:
    preview = " (a preview: training builds its own)" if graph["builder"] == "correlation" else ""
    changes = f"; changes {graph['changes']:,} times" if graph["changes"] else ""
    degree = "degree {min} to {max}, median {median:g}".format(**graph["degree"])
    return (
        f"{graph['builder']}{preview}: {graph['links']:,} links; "
        f"components: {graph['components']:,}; {degree}{changes}"
    )


def _variable_lines(variable: dict[str, Any]) -> list[str]:
    lines = [f"{variable['readings']:,} readings, {variable['missing_share']:.1%} missing"]
    if variable["readings"]:
        lines[0] += ", from {min:.6g} to {max:.6g}".format(**variable)
        lines[0] += f" {variable['units']}" if variable["units"] else ""
    period = "{steps:,} steps, {from} to {to}"
    lines += [f"Gap of all sensors: {period.format(**gap)}" for gap in variable["network_gaps"]]
    lines += [
        f'Gap of "{gap["sensor"]}": {period.format(**gap)}' for gap in variable["longest_gaps"]
    ]
    for title, ids in {
        "Dead (no readings)": variable["dead_sensors"],
        "Silent at the end": variable["silent_sensors"],
        "Stuck on one value for a day or more": [
            run["sensor"] for run in variable["stuck_sensors"]
        ],
    }.items():
        lines += [f"{title}: {some(ids)}"] if ids else []
    for code in variable["likely_sentinels"]:
        runs = f", in long runs at {some(code['sensors'], 3)}" if "sensors" in code else ""
        lines.append(
            f"Likely sentinel: {code['value']:.7g} ({code['count']:,} times{runs}). "
            f"If it means no value, ingest with {code['option']}"
        )
    return lines
