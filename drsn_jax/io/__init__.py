"""Reading users' files: one small reader for each format. No reader writes, and none unpickles."""
