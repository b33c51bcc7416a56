"""Starts Streamlit: on loopback unless told otherwise, and sending nothing anywhere."""

import ipaddress
import socket
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from stgnn.errors import StgnnError
from stgnn.reports import style
from stgnn.reports.tiles import tile_origin
from stgnn.tracking.sources import is_uri

USUAL_PORT = 8501
OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "server.fileWatcherType": "none",
    "server.showEmailPrompt": False,
    "theme.base": "light",
    "theme.font": style.FONT,
    "theme.primaryColor": style.BLUE,
    "theme.textColor": style.INK,
    "theme.backgroundColor": "#f5f7f9",
    "theme.secondaryBackgroundColor": "#ffffff",
    "theme.borderColor": style.RULE,
    "theme.showWidgetBorder": True,
    "theme.sidebar.backgroundColor": "#ffffff",
    "theme.sidebar.secondaryBackgroundColor": "#f5f7f9",
}


@dataclass(frozen=True)
class Server:
    places: Sequence[str]
    host: str
    port: int
    private: bool
    """Whether only this machine can reach it."""
    tiles: str | None

    @classmethod
    def prepare(cls, places: Sequence[str], host: str, port: int | None, tiles: str | None) -> Self:
        """Find every mistake now, while it can still be said in the terminal."""
        for place in places:
            if not is_uri(place) and not Path(place).is_dir():
                raise StgnnError(
                    f"{place} is not a folder. Name a model, a network, or a folder that holds "
                    "some. stgnn ingest makes a network from files."
                )
        if tiles is not None:
            tile_origin(tiles)
        try:
            address, port = _bind(host, port or USUAL_PORT, or_any=port is None)
        except OSError as error:
            raise StgnnError(
                f"Cannot listen at {host}, port {port or USUAL_PORT}: {error.strerror}. "
                "Change --port or --host."
            ) from None
        return cls(places, host, port, ipaddress.ip_address(address).is_loopback, tiles)

    @property
    def url(self) -> str:
        return (
            f"http://[{self.host}]:{self.port}"
            if ":" in self.host
            else f"http://{self.host}:{self.port}"
        )

    def run(self, *, open_browser: bool) -> None:
        """Serve until interrupted."""
        from streamlit import net_util
        from streamlit.web import bootstrap

        options: dict[str, Any] = OPTIONS | {
            "server.address": self.host,
            "server.port": self.port,
            "server.headless": not open_browser,
        }
        if self.private:
            # Otherwise a web page could reach the data by pointing its own name at loopback.
            options["server.allowedHosts"] = ["localhost", self.host]
        # Streamlit would ask a server on the internet for this machine's address.
        net_util.get_external_ip = lambda: None  # type: ignore[assignment]
        flags = {name.replace(".", "_"): value for name, value in options.items()}
        arguments = [*([f"--tiles={self.tiles}"] if self.tiles else []), "--", *self.places]
        bootstrap.load_config_options(flags)
        with redirect_stdout(sys.stderr):
            bootstrap.run(str(Path(__file__).with_name("app.py")), False, arguments, flags)


def _bind(host: str, port: int, *, or_any: bool) -> tuple[str, int]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as listener:
            return listener.getsockname()[:2]
    except OSError:
        if not or_any:
            raise
        return _bind(host, 0, or_any=False)
