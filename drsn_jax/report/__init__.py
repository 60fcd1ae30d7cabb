"""Tables, figures and pages. Nothing here runs a model."""
