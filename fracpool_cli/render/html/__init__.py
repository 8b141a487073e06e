"""Pages that open from disk. Python gathers their data, and the scripts in `assets` show it."""
