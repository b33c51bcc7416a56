import bz2
import gzip
import lzma
import zipfile

import pyarrow as pa
import pytest

from stgnn.errors import StgnnError
from stgnn.ingest.formats import text
from stgnn.ingest.read import read
from tests.ingest.helpers import assert_same, notes, times, values, wide

CLEAN = "time,Straße,007\n2024-03-13 08:00,1234.5,2\n2024-03-13 09:00,-0.8,\n2024-03-13 10:00,3,4\n"
RIGHT = {"007": [2, None, 4], "Straße": [1234.5, -0.8, 3]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
SAVED = {
    "semicolons and decimal commas": EUROPEAN,
    "no zero before the comma": EUROPEAN.replace("-0,8", "-,8"),
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("1234.5", '"1,234.5"'),
    "header case and spaces": CLEAN.replace("time,Straße", " TIME , Straße "),
    "title rows": "Counts, by hour\n\nExported: 2024-04-01\n" + CLEAN,
    "padded title rows": "Counts,,\n,,\n" + CLEAN,
    "a wider table above": "lat,lon,height,zone\n52.5,13.4,38,GMT\n\n" + CLEAN,
    "a logger's four header rows": "TOA5,hill,CR1000\n"
    + HEADER
    + "TS,C,%\n,Avg,Avg\n"
    + "".join(ROWS),
    "comments": "# Source: city, north, south\n" + CLEAN + "# end\n",
    "separator hint": "sep=;\n" + EUROPEAN,
    "units row": HEADER + ",km/h,km/h\n" + "".join(ROWS),
    "empty rows": HEADER + "\n" + "\n,,\n  \n".join(ROWS) + "\n\n",
    "totals and a footnote": CLEAN + "Total,1236.7,6\nSource: the city\n",
    "files joined with their headers": HEADER + HEADER.join(ROWS),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "newest first": HEADER + "".join(ROWS[::-1]),
    "a row twice": CLEAN + ROWS[0],
    "typographic minus": CLEAN.replace("-0.8", "\u22120.8"),
    "accent as its own character": CLEAN.replace("time", "Hora\u0301rio"),
    "remarks": CLEAN.replace("\n", ',"a,\nb"\n').replace('"a,\nb"', "checked by", 1),
    **{
        f"the word {w}": CLEAN.replace(",\n", f",{w}\n")
        for w in ("n/a", "NULL", "-", "#N/A", "inf")
    },
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(file, content):
    network = read(file(content))
    assert values(network) == RIGHT
    assert times(network)[0] == "2024-03-13 08:00:00"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_common_encodings_need_no_option(file, encoding):
    assert values(read(file(CLEAN, encoding=encoding))) == RIGHT


def test_another_encoding_can_be_named(file):
    path = file("time,東京\n2024-01-01,1\n2024-01-02,2\n", encoding="shift_jis")
    assert values(read(path, encoding="shift_jis")) == {"東京": [1, 2]}


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_text_is_read(tmp_path, ending, module):
    (path := tmp_path / f"readings.csv.{ending}").write_bytes(module.compress(EUROPEAN.encode()))
    assert values(read(path)) == RIGHT


def test_zstandard_text_is_read(tmp_path):
    (path := tmp_path / "readings.csv.zst").write_bytes(pa.compress(CLEAN.encode(), "zstd", True))
    assert values(read(path)) == RIGHT


def test_the_files_of_a_zip_are_read_together(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        for number, row in enumerate(ROWS):
            archive.writestr(f"{number}.csv", HEADER + row)
    assert values(read(path)) == RIGHT


def test_batches_of_any_size_give_one_result_and_true_line_numbers(file, monkeypatch):
    content = wide(60).assign(note='two\n"lines"').to_csv()
    whole = read(file(content))
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 50)
    assert_same(read(file(content)), whole)
    with pytest.raises(StgnnError, match='line 102: "oops" in "A"'):
        read(file(content.replace("100.5", "oops")))


def test_a_mark_that_could_be_either_is_asked_for(file):
    path = file("time;A\n2024-01-01;1.234\n2024-01-02;987\n")
    with pytest.raises(StgnnError, match=r'"1\.234".*--decimal'):
        read(path)
    assert values(read(path, decimal=","))["A"] == [1234, 987]
    assert values(read(path, decimal="."))["A"] == [1.234, 987]


def test_a_later_batch_can_settle_the_decimal_mark(file, monkeypatch):
    monkeypatch.setattr(text, "BATCH_CHARACTERS", 5)
    path = file("time;A\n2024-01-01;1.234\n2024-01-02;987\n2024-01-03;0,5\n")
    assert values(read(path))["A"] == [1234, 987, 0.5]


def test_an_unknown_word_is_named_with_the_option_that_masks_it(file):
    path = file(CLEAN.replace(",\n", ",offline\n"))
    with pytest.raises(StgnnError, match=r'line 3: "offline" in "007".*--missing "offline"'):
        read(path)
    assert values(read(path, missing="offline")) == RIGHT


def test_a_sensor_that_begins_with_words_is_not_dropped_as_text(file):
    frame = wide(300, ids="ABC").astype(object)
    frame.iloc[:250, 0] = "offline"
    with pytest.raises(StgnnError, match='--missing "offline"'):
        read(path := file(frame.to_csv()))
    assert values(read(path, missing="offline"))["A"][249:251] == [None, 750.5]


def test_a_column_that_is_left_out_is_listed(file):
    assert '"checked by"' in notes(read(file(SAVED["remarks"])))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        (HEADER, "no rows"),
        ("A,B\n1.5,2\n3,4\n", "no time column.*--time.*--start"),
        (CLEAN + "2024-03-13 11:00,5", "line 5: it has 2 fields"),
        (CLEAN + "2024-03-13 11:00,5,6,7\n", "line 5: it has 4 fields"),
        (CLEAN + ",5,6\n", "line 5: the row has readings and no time"),
        (CLEAN + "2024-02-30 11:00,5,6\n", 'line 5: "2024-02-30 11:00".* not a time'),
        (CLEAN.replace("-0.8", '"-0.8'), "line 3: a quotation mark"),
        (CLEAN.replace("-0.8", '"1,5"'), 'line 3: "1,5"'),
        ("time,A\n2024-01-01,\n2024-01-02,\n", "no reading"),
        ("\0\1\2", "not text"),
    ],
)
def test_a_broken_file_is_named_with_the_place(file, content, message):
    with pytest.raises(StgnnError, match=message) as caught:
        read(file(content))
    assert "readings.csv" in str(caught.value)


@pytest.mark.parametrize("ending", ["csv.gz", "zip", "parquet", "xlsx", "nc", "h5", "npz", "pkl"])
def test_a_damaged_file_of_any_format_gets_a_message(file, ending):
    with pytest.raises(StgnnError, match=f"broken.{ending}"):
        read(file("not what it claims", f"broken.{ending}"))


def test_a_file_that_is_not_there_is_named(tmp_path):
    with pytest.raises(StgnnError, match=r"absent\.csv: there is no such file"):
        read(tmp_path / "absent.csv")
