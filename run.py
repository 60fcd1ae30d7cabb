"""The `drsn` command, from a checkout. With no subcommand it trains."""

from drsn_jax.cli.main import run_as_process

if __name__ == "__main__":
    run_as_process()
