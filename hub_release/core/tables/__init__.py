"""Tables as people save them: CSV, TSV, Excel, JSON Lines and parquet, read as a stream."""

from hub_release.core.tables.encoding import read_text
from hub_release.core.tables.formats import TABLE_SUFFIXES, is_table, open_table
from hub_release.core.tables.table import Table, cell_text, text_column

__all__ = ["TABLE_SUFFIXES", "Table", "cell_text", "is_table", "open_table", "read_text", "text_column"]
