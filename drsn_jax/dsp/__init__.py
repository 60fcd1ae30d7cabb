"""Signal processing that several stages share, each piece written once."""
