"""Text tables: `table` gets the numbers out of a file, and `columns` makes a recording of them."""
