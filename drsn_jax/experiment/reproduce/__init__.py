"""Both papers' tables and figures, beside the published ones."""
