"""The forecast table as an xlsx workbook, in which no text can become a formula or a number."""

import io

import pandas as pd
import xlsxwriter

from stgnn.errors import StgnnError

MOST_ROWS = 2**20 - 1
MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def workbook(table: pd.DataFrame) -> bytes:
    """A spreadsheet's times have no zone, so they are local, and a last column names the zone."""
    if len(table) > MOST_ROWS:
        raise StgnnError(
            f"A workbook holds {MOST_ROWS:,} rows, and the forecast has {len(table):,}. "
            "Use stgnn forecast --out forecast.csv."
        )
    if zone := table["valid_time"].dt.tz:
        table = table.assign(time_zone=str(zone))
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("forecast")
        bold, as_text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        as_time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})

        def write_text(row: int, column: int, text: str, style: object) -> None:
            # XlsxWriter would pass <r>...</r> on as XML.
            if text.startswith("<r>"):
                sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
            else:
                sheet.write_string(row, column, text, style)

        for column, (name, values) in enumerate(table.items()):
            sheet.write_string(0, column, name, bold)
            if values.dtype.kind == "M":
                write, style, width = sheet.write_datetime, as_time, 20
                values = values.dt.tz_localize(None).dt.to_pydatetime()
            elif values.dtype.kind in "iuf":
                write, style, width = sheet.write_number, None, 12
            else:
                write, style = write_text, as_text
                width = min(50, max(10, values.str.len().max() + 2))
            sheet.set_column(column, column, width)
            for row, value in enumerate(values.tolist(), 1):
                write(row, column, value, style)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.shape[1] - 1)
    return content.getvalue()
