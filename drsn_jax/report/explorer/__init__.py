"""The page that `drsn classify --html` writes: one file that works offline."""
