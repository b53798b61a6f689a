"""A generic parser of delimited text tables. The caller supplies the column names."""
