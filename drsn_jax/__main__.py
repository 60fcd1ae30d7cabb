"""`python -m drsn_jax` is the `drsn` command."""

from drsn_jax.cli.main import main

raise SystemExit(main())
