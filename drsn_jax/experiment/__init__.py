"""Config in, run folder out. Configs go no deeper than this package."""
