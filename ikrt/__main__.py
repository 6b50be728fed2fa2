"""`python -m ikrt`, for where the `ikrt` command isn't on the path."""

from ikrt.cli.main import main

raise SystemExit(main())
