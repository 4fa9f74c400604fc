"""How CSV files are handed to DuckDB's reader."""


def read_csv_sql(files: str) -> str:
    """A SELECT over a SQL list of files.

    Only numbers are detected: DuckDB would otherwise guess at dates such as 01-09-2018, and turn yes and no into
    booleans.
    """
    return (
        f"SELECT * FROM read_csv({files}, header = true, union_by_name = true, sample_size = -1, "
        "auto_type_candidates = ['BIGINT', 'DOUBLE', 'VARCHAR'])"
    )
