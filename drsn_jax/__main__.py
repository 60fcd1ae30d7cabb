"""`python -m drsn_jax` is the `drsn` command."""

from drsn_jax.cli.main import run_as_process

run_as_process()
