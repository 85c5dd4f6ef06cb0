"""From bytes to a table: formats, headings, cells and units."""
