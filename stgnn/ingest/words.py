"""The words that files use for columns and for "no value", and how names are compared."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

# Where several columns match, the earlier word wins.
TIME = "time timestamp datetime date_time time_stamp ts date epoch unix_time zeit datum data fecha"
CLOCK = "time hour hr hh hora heure stunde zeit uhrzeit ora"
SENSOR = (
    "sensor_id sensorid station_id stationid site_id location_id detector_id device_id node_id "
    "meter_id unique_id sensor station site location detector device node meter gauge counter "
    "sensor_name station_name site_name location_name id name"
)
STATION_FIELD = "id code codigo sensor station estacao estacion site detector gauge"
VARIABLE = "variable parameter param pollutant metric measure quantity element"
VALUE = "value reading"
QUANTITY = (
    f"{VALUE} count counts speed flow occupancy volume temperature temp humidity pressure "
    "rain rainfall precipitation load power level pm25 pm2_5 pm10 no2 o3"
)
WEATHER = "wind gust snow cloud clouds dew sun radiation visibility holiday"
COUNTER = "step timestep time_step t index"
NO_READING = re.compile(
    r"(.+_)?(status|flags?|qc)|quality|units?|remarks?|comments?|notes?|unnamed_\d+|index|"
    r"year|month|week|weekday|day|hour|minute|second|timestamp|epoch"
)
IMPUTED = "_imputed"
"""Ends the name of the column that marks which of a variable's values are estimates."""
COORDINATES = {
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "elevation": "elevation altitude",
    "x": "x x_coord easting",
    "y": "y y_coord northing",
}
SUMMARY_ROW = r"(?i)\s*(grand |sub)?(totals?|sum|summe|gesamt|average|mean|min|max)\b"

_INVISIBLE = " \t\r\n\0\u200b\u202f\u3000\ufeff"
_NO_VALUE = (
    "- -- --- \u2013 \u2014 . .. ? na n/a n.a. n.a <na> nan nat null \\n none nil missing "
    "undefined unknown nodata nd n/d #n/a #na #div/0! #value! #ref! #num! #null! #name?"
)
NO_VALUE = frozenset(["", "no data", "no value", *_NO_VALUE.split()])


@lru_cache(maxsize=2**17)
def key(name: str) -> str:
    """A name without its letter case, accents and punctuation."""
    letters = unicodedata.normalize("NFKD", name).casefold()
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\W_]+", "_", plain).strip("_")


def bare(name: str) -> str:
    """The key of a name without the unit in brackets at its end. A mark stays a mark."""
    return key(re.sub(rf"(?<=\S)\s*[(\[\uff08].*?(?=({IMPUTED})?$)", "", name))


def tidy(label: str) -> str:
    """An id as it is kept: without the spaces around it, and with its accents in one form."""
    return unicodedata.normalize("NFC", label).replace("\xa0", " ").strip(_INVISIBLE)


def find(name: str, labels: Sequence[str]) -> int | None:
    """The position of the label that a user means by `name`."""
    if name in labels:
        return labels.index(name)
    for form in (key, bare):
        matches = [at for at, label in enumerate(labels) if form(label) == key(name) != ""]
        if len(matches) == 1:
            return matches[0]
    return None


def first_named(words: str, labels: Sequence[str], among: Iterable[int]) -> int | None:
    """Of the labels at these positions, the one that is the earliest of the words."""
    named = {bare(labels[at]): at for at in reversed(list(among))}
    return next((named[word] for word in words.split() if word in named), None)


def is_one_of(words: str, label: str) -> bool:
    return bare(label) in words.split()


def mentions(words: str, label: str) -> bool:
    return not set(key(label).split("_")).isdisjoint(words.split())


def coordinate(label: str) -> str | None:
    """The coordinate that a label names: "Lat" and "coordinates.latitude" give "latitude"."""
    for name, words in COORDINATES.items():
        if is_one_of(words, label) or (len(name) > 1 and bare(label).endswith(f"_{name}")):
            return name
        if re.fullmatch(rf"{name}_(m|km|deg|degrees|dd|wgs84)", key(label)):
            return name
    return None


def respelt(ids: Sequence[str], known: Iterable[str]) -> list[str]:
    """Ids in the spelling of the known ones from which they differ only in letter case."""
    known, own = set(known), set(ids)
    spellings: dict[str, list[str]] = {}
    for name in known - own:
        spellings.setdefault(name.casefold(), []).append(name)
    unknown = [name.casefold() for name in own - known]
    twins = len(set(unknown)) < len(unknown)
    matches = ([] if name in known or twins else spellings.get(name.casefold(), []) for name in ids)
    return [found[0] if len(found) == 1 else name for name, found in zip(ids, matches, strict=True)]
