"""From catalogues, files and tables in memory to a `Sample`. `loading.load` is the way in."""
