"""Speed and memory beside the peers, and the slower measurements of quality."""
