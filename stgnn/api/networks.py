"""The verbs for networks. None of them imports torch."""

from stgnn.ingest.append import append
from stgnn.ingest.health import health_report as inspect
from stgnn.ingest.read import read
from stgnn.network.export import export
from stgnn.network.store import save

__all__ = ["append", "export", "inspect", "read", "save"]
