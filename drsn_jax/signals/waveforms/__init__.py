"""Random signals of each class at complex baseband, in a file for each family. `catalogue.WAVEFORMS` lists them."""
