"""The `drsn` command, from a checkout. With no subcommand it trains."""

from drsn_jax.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
