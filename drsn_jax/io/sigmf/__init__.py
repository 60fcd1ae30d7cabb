"""SigMF pairs and archives. `docs/recordings.md` measures why the `sigmf` package supplies only the schema."""
