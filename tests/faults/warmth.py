"""What the process from which trials fork imports first."""

import s3fs  # noqa: F401

import distembed.releases.rebuild  # noqa: F401
from tests.faults.processes import warm_up

warm_up()
