"""Read tables as streams of rows.

Start at `formats.open_table`, which picks a reader by the file's suffix: `delimited` for CSV and TSV,
`excel`, `json_records`, or `formats` itself for parquet and Arrow. Each returns a `table.Table`.
`header` finds the header row of CSV and Excel files.
"""
