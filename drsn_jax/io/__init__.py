"""Users' files: `Recording`, a reader for each format, and the writers. No reader writes, and none unpickles."""
