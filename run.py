"""The `drsn` command, from a checkout. Without a subcommand it trains: `python run.py --config=configs/laplacian.py`."""

from drsn_jax.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
