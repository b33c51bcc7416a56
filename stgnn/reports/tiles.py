"""Map tiles, as pictures behind a map. If their server is out of reach, the sensors still show."""

import math
import re
from itertools import product
from typing import Any

import numpy as np

from stgnn.errors import StgnnError
from stgnn.reports import style

CLOSEST_ZOOM, HIGHEST_LATITUDE = 18, 85.05
REACH = 3, 2
"""Tiles to either side of the middle one, and above and below it."""
_ORIGIN = re.compile(r"(https?://[\w.-]+(?::\d+)?)/")


def tile_origin(tiles: str) -> str:
    """The server of a tile address, which is the only one that a page may then reach."""
    if (origin := _ORIGIN.match(tiles)) and all(field in tiles for field in ("{z}", "{x}", "{y}")):
        return origin[1]
    raise StgnnError(
        f'"{tiles}" is not an address of map tiles. Give --tiles one server, like '
        "https://HOST/{z}/{x}/{y}.png."
    )


def mercator(points: np.ndarray) -> np.ndarray:
    """From longitude and latitude to the square of the tiles, from -180 to 180 both ways."""
    latitude = np.radians(points[:, 1].clip(-HIGHEST_LATITUDE, HIGHEST_LATITUDE))
    return np.column_stack([points[:, 0], np.degrees(np.arcsinh(np.tan(latitude)))])


def backdrop(tiles: str, points: np.ndarray) -> dict[str, Any]:
    """The layout of the tiles around some `mercator` points, which span one to two of them."""
    extent = max(np.ptp(points, axis=0).max(), 1e-9)
    zoom = min(CLOSEST_ZOOM, max(0, math.floor(math.log2(720 / extent))))
    side, centre = 360 / 2**zoom, (points.min(axis=0) + points.max(axis=0)) / 2
    middle = ((180 + centre * [1, -1]) // side).astype(int).tolist()
    spans = (
        range(max(0, at - reach), min(2**zoom, at + reach + 1))
        for at, reach in zip(middle, REACH, strict=True)
    )
    images = [
        {
            "source": tiles.replace("{z}", str(zoom)).replace("{x}", str(x)).replace("{y}", str(y)),
            "x": x * side - 180,
            "y": 180 - y * side,
            "sizex": side,
            "sizey": side,
            "xref": "x",
            "yref": "y",
            "sizing": "stretch",
            "layer": "below",
        }
        for x, y in product(*spans)
    ]
    credit = {
        "text": f"Tiles © {tile_origin(tiles).partition('://')[2]}",
        "xref": "paper",
        "yref": "paper",
        "x": 1,
        "y": 0,
        "showarrow": False,
        "bgcolor": "white",
        "font": {"size": 10, "color": style.MUTED},
    }
    return {"images": images, "annotations": [credit]}
