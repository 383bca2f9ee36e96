"""Read turns from CSV, as spreadsheets save it."""
